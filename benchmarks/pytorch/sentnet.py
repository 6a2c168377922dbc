"""SEntNet as it is usually written: each turn is an example, whose history the memories read from the start."""

import random
from collections.abc import Sequence
from functools import partial

import torch
from torch import nn

from benchmarks.pytorch import timed
from kgc_jax.data.selection import SelectionData
from kgc_jax.data.vocabulary import Vocabulary, words_of

WIDTH, BLOCKS, BATCH, LINE = 100, 5, 128, 16


class Memory(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.keys, self.positions = nn.Parameter(torch.randn(BLOCKS, WIDTH) / 10), nn.Parameter(torch.ones(LINE, WIDTH))
        self.g, self.v, self.w = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(3))
        self.prelu = nn.PReLU()

    def forward(self, words: torch.Tensor, query: torch.Tensor) -> torch.Tensor:
        states, from_keys = self.keys.expand(len(words), -1, -1), self.v(self.keys)
        for line in (words * self.positions[: words.shape[2]]).sum(2)[:, :, None].unbind(1):
            gate = (line * (states + self.keys)).sum(-1, keepdim=True).sigmoid()
            states = nn.functional.normalize(
                states + gate * self.prelu(self.g(states) + from_keys + self.w(line)), dim=-1
            )
        return ((query[:, None] * states).sum(-1, keepdim=True).softmax(1) * states).sum(1)


def seconds_per_epoch(data: SelectionData, timed_batches: int = 48) -> float:
    """From some random batches, each padded to its own longest history. Building them is not counted."""
    examples = []
    for dialogue in data.splits["train"]:
        for number in range(len(dialogue.turns)):
            seen = dialogue.turns[: number + 1]
            results = [line for turn in seen for line in turn.results]
            examples.append(([turn.query for turn in seen], [turn.response or "" for turn in seen[:-1]], results))
    vocabulary = Vocabulary.of(words_of(line) for own in examples for lines in own for line in lines[-1:])
    table, memories = nn.Embedding(vocabulary.size, WIDTH, padding_idx=0), [Memory() for _ in range(3)]
    join, output = nn.Linear(3 * WIDTH, WIDTH), nn.Sequential(nn.PReLU(), nn.Linear(WIDTH, len(data.candidates)))
    adam = torch.optim.Adam(nn.ModuleList([table, *memories, join, output]).parameters())

    def padded(histories: Sequence[list[str]]) -> torch.Tensor:
        longest = min(max((len(words_of(line)) for own in histories for line in own), default=1), LINE)
        rows = [torch.tensor(vocabulary.encode(list(map(words_of, own or [""])), longest)) for own in histories]
        return nn.utils.rnn.pad_sequence(rows, batch_first=True)

    def step(ids: list[torch.Tensor], query_ids: torch.Tensor) -> None:
        query = table(query_ids).sum((1, 2))
        read = torch.cat([memory(table(own), query) for memory, own in zip(memories, ids, strict=True)], -1)
        adam.zero_grad()
        nn.functional.cross_entropy(output(query + join(read)), torch.zeros(len(query), dtype=torch.long)).backward()
        adam.step()

    rng, seconds = random.Random(0), []
    for _ in range(timed_batches + 1):
        sources = list(zip(*rng.sample(examples, min(BATCH, len(examples))), strict=True))
        seconds.append(timed(partial(step, list(map(padded, sources)), padded([own[-1:] for own in sources[0]]))))
    return sum(seconds[1:]) / timed_batches * len(examples) / BATCH
