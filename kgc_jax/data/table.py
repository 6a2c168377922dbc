"""A split as integers: a table of its distinct texts, and turns that point into it."""

import functools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int, UInt32

from kgc_jax.config.generation import GroundedDataConfig
from kgc_jax.data.dialogue import Dialogue
from kgc_jax.data.knowledge import NONE, Indices, Knowledge, index_knowledge
from kgc_jax.data.tokenizer import Texts, Tokenizer

__all__ = ["NONE", "Indices", "TurnTable", "build_table"]


@dataclass(frozen=True, eq=False)
class TurnTable:
    """`texts` starts with those of the knowledge, so its rows hold here too."""

    knowledge: Knowledge
    utterances: Texts
    silence: int  # The row of the empty utterance.

    dialogue: Int[np.ndarray, " turns"]
    previous: Int[np.ndarray, " turns"]  # The turn before, or NONE.
    identity: UInt32[np.ndarray, " turns"]  # A hash of id and turn number, from which random keys follow.
    query_rows: Int[np.ndarray, " turns"]
    response_rows: Int[np.ndarray, " turns"]
    joined_rows: Int[np.ndarray, " turns"]  # The turn before and the query as one text, if `data.context_length`.
    pool_numbers: Int[np.ndarray, " turns"]

    right: list[list[int]]  # The candidates that count as a hit, the training target first.
    targets: Texts  # Of length 0 where there is no response.

    def __len__(self) -> int:
        return len(self.dialogue)

    @property
    def sentences(self) -> list[str]:
        return self.knowledge.sentences

    @property
    def sentence_rows(self) -> Int[np.ndarray, " candidates"]:
        return self.knowledge.sentence_rows

    @property
    def no_knowledge(self) -> int:
        return self.knowledge.no_knowledge

    @functools.cached_property
    def texts(self) -> Texts:
        return Texts.join(self.knowledge.texts, self.utterances)

    @functools.cached_property
    def pools(self) -> list[Indices]:
        """Each turn's candidates."""
        return [self.knowledge.pools[number] for number in self.pool_numbers]

    @functools.cached_property
    def gold(self) -> Int[np.ndarray, " turns"]:
        """A candidate, or NONE if the turn is unlabelled."""
        return np.array([own[0] if own else NONE for own in self.right])

    @functools.cached_property
    def tracked_gold(self) -> Int[np.ndarray, " turns"]:
        """The gold candidate of the turn before, or NONE; on a first turn, the no-knowledge candidate."""
        return np.where(self.previous == NONE, self.no_knowledge, self.gold[self.previous])

    @functools.cached_property
    def gold_rows(self) -> Int[np.ndarray, " turns"]:
        """The row of each turn's gold sentence; that of the no-knowledge candidate stands in for a missing one."""
        return self.sentence_rows[np.where(self.gold == NONE, self.no_knowledge, self.gold)]

    def said(self, turns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the queries and of the responses of turns, among which NONE is a turn of silence."""
        queries, responses = (
            np.where(turns == NONE, self.silence, r[turns]) for r in (self.query_rows, self.response_rows)
        )
        return queries, responses


def build_table(
    dialogues: Sequence[Dialogue], tokenizer: Tokenizer, config: GroundedDataConfig, knowledge: Knowledge | None = None
) -> TurnTable:
    """With `knowledge`, its one pool serves every turn in place of the dialogues' own."""
    turns = [turn for dialogue in dialogues for turn in dialogue.turns]
    numbers = np.concatenate([np.arange(len(dialogue.turns)) for dialogue in dialogues])
    previous = np.where(numbers > 0, np.arange(len(turns)) - 1, NONE)
    pool_numbers = np.zeros(len(turns), int)
    if knowledge is None:
        by_turn = [dialogue.pool(turn) for dialogue in dialogues for turn in dialogue.turns]
        distinct = {id(pool): pool for pool in by_turn}
        place = {key: number for number, key in enumerate(distinct)}
        pool_numbers[:] = [place[id(pool)] for pool in by_turn]
        knowledge = index_knowledge(list(distinct.values()), tokenizer, config)

    queries, responses = [turn.query for turn in turns], [turn.response or "" for turn in turns]
    texts = tokenizer.utterances(["", *queries, *responses], config.query_length)
    if config.context_length:
        earlier = ([] if turn == NONE else [queries[turn], responses[turn]] for turn in previous)
        groups = [[*own, query] for own, query in zip(earlier, queries, strict=True)]
        texts = Texts.join(texts, tokenizer.exchanges(groups, config.context_length))
    utterances, rows = texts.distinct()
    silence, query_rows, response_rows, joined_rows = np.split(
        rows + len(knowledge.texts.lengths), [1, 1 + len(turns), 1 + 2 * len(turns)]
    )

    targets = tokenizer.targets(responses, config.response_length)
    targets.lengths[[turn.response is None for turn in turns]] = 0
    right = [
        [int(knowledge.find(knowledge.pools[pool], text)) for text in turn.right_choices]
        for turn, pool in zip(turns, pool_numbers, strict=True)
    ]
    names = [f"{dialogue.id}/{number}" for dialogue in dialogues for number in range(len(dialogue.turns))]
    return TurnTable(
        knowledge=knowledge,
        utterances=utterances,
        silence=int(silence[0]),
        dialogue=np.cumsum(numbers == 0) - 1,
        previous=previous,
        identity=np.array([zlib.crc32(name.encode()) for name in names], np.uint32),
        query_rows=query_rows,
        response_rows=response_rows,
        joined_rows=joined_rows,
        pool_numbers=pool_numbers,
        right=right,
        targets=targets,
    )
