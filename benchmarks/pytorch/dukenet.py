"""The work that the DukeNet authors' code does for a turn. It pads every text and pool, so any ids cost the same."""

from collections.abc import Callable

import torch
import transformers
from torch import nn

from benchmarks.pytorch import timed

QUERY, SENTENCE, REPLY, USUAL_REPLY = 50, 34, 61, 28
TRAINING_POOL, TEST_POOL = 32, 128
FROZEN_BATCH, TUNED_BATCH = 64, 2


class Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attentions = nn.ModuleList(nn.MultiheadAttention(width, 2, 0.1, batch_first=True) for _ in range(3))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(4))
        self.feed = nn.Sequential(nn.Linear(width, 768), nn.GELU(), nn.Dropout(0.1), nn.Linear(768, width))
        self.dropout = nn.Dropout(0.1)

    def forward(self, x: torch.Tensor, memories: list[torch.Tensor]) -> torch.Tensor:
        causal = nn.Transformer.generate_square_subsequent_mask(x.shape[1])
        for attention, norm, memory in zip(self.attentions, self.norms, [None, *memories], strict=False):
            x = norm(x)
            source, mask = (x, causal) if memory is None else (memory, None)
            x = x + self.dropout(attention(x, source, source, attn_mask=mask)[0])
        x = self.norms[-1](x)
        return x + self.dropout(self.feed(x))


class PaddedDukeNet(nn.Module):
    def __init__(self, encoder: str) -> None:
        super().__init__()
        self.bert = transformers.BertModel.from_pretrained(encoder).to(torch.get_default_device())
        width, self.words = self.bert.config.hidden_size, self.bert.config.vocab_size
        self.layers = nn.ModuleList(Layer(width) for _ in range(5))
        self.scorers, self.asks, self.keys = (
            nn.ModuleList(nn.Linear(width, width) for _ in range(n)) for n in (3, 2, 2)
        )
        self.point, self.mix = nn.Linear(width, 1), nn.Linear(3 * width, 3)
        self.generate = nn.Sequential(nn.Linear(2 * width, width), nn.Dropout(0.1), nn.Linear(width, self.words))

    def ids(self, *shape: int) -> torch.Tensor:
        return torch.randint(self.words, shape)

    def choose(self, turns: int, pool: int) -> tuple[torch.Tensor, list[torch.Tensor]]:
        """Encode three utterances and both pools. Gives the selection losses, and the decoder's memories."""

        def encode(texts: int, length: int) -> torch.Tensor:
            mask = torch.arange(length) < torch.randint(2, length, (turns * texts, 1))
            return self.bert(self.ids(turns * texts, length), mask)[0].reshape(turns, texts, length, -1)

        talk, before, now = encode(3, QUERY), encode(pool, SENTENCE), encode(pool, SENTENCE)
        heads = zip(self.scorers, (before, before, now), strict=True)
        scores = [scorer(own.mean(2)) @ talk.mean((1, 2))[..., None] for scorer, own in heads]
        return -torch.stack(scores).log_softmax(2)[:, :, 0].sum(), [talk[:, 2], now[:, 0]]

    def write(self, prefix: torch.Tensor, memories: list[torch.Tensor], one_hot: torch.Tensor) -> torch.Tensor:
        """A distribution over the vocabulary after every token of the prefix."""
        x = embedded = self.bert.embeddings(prefix)
        for layer in self.layers:
            x = layer(x, memories)
        weights = [
            self.point(torch.tanh(ask(x)[:, :, None] + key(memory)[:, None]))[..., 0].softmax(-1)
            for ask, key, memory in zip(self.asks, self.keys, memories, strict=True)
        ]
        gates = self.mix(torch.cat([x, *map(torch.bmm, weights, memories)], -1)).softmax(-1)
        copied = torch.cat([gates[..., m, None] * own for m, own in enumerate(weights, 1)], -1) @ one_hot
        return gates[..., :1] * self.generate(torch.cat([embedded, x], -1)).softmax(-1) + copied

    def one_hot(self, turns: int) -> torch.Tensor:
        return torch.zeros(turns, QUERY + SENTENCE, self.words).scatter_(2, self.ids(turns, QUERY + SENTENCE, 1), 1.0)

    def loss(self, turns: int) -> torch.Tensor:
        (selection, memories), reply = self.choose(turns, TRAINING_POOL), self.ids(turns, USUAL_REPLY)
        log_probs = (self.write(reply, memories, self.one_hot(turns)) + 1e-8).log()
        return selection + nn.functional.nll_loss(log_probs.flatten(0, 1), reply.flatten())

    def answer(self, turns: int) -> None:
        """Every step reruns the whole prefix, and no reply ends early."""
        memories, one_hot, prefix = self.choose(turns, TEST_POOL)[1], self.one_hot(turns), self.ids(turns, 1)
        for _ in range(REPLY):
            prefix = torch.cat([prefix, self.write(prefix, memories, one_hot)[:, -1:].argmax(-1)], 1)


def seconds_per_turn(encoder: str, autocast: bool) -> dict[str, float]:
    """A GPU gets the authors' batches. A CPU gains nothing from them and gets two turns, with Adam's step timed apart
    and shared among the turns of their batch."""
    model, gpu = PaddedDukeNet(encoder), torch.cuda.is_available()
    adam, large = torch.optim.Adam(model.parameters(), 2e-5), FROZEN_BATCH if gpu else 2

    def per_turn(job: Callable[[int], object], turns: int) -> float:
        return min(timed(lambda: job(turns), autocast) for _ in range(3 if gpu else 1)) / turns

    def step() -> None:
        nn.utils.clip_grad_norm_(model.parameters(), 0.4)
        adam.step()

    def training(batch: int) -> float:
        adam.zero_grad()
        gradients = per_turn(lambda turns: model.loss(turns).backward(), min(batch, large))
        step()  # The first one makes Adam's state.
        return gradients + timed(step) / batch

    model.train().bert.requires_grad_(False)
    timed(lambda: model.choose(1, 4), autocast)
    seconds = {"frozen": training(FROZEN_BATCH)}
    seconds["dual"] = seconds["frozen"] + 2 * per_turn(lambda turns: model.choose(turns, TRAINING_POOL), large)
    model.bert.requires_grad_(True)
    seconds["tuned"] = training(TUNED_BATCH)
    if not autocast:
        with torch.no_grad():
            seconds["evaluation"] = per_turn(model.eval().answer, large)
    return seconds
