"""A split as integers: a table of its distinct texts, and turns that point into it."""

import bisect
import functools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int, UInt32

from kgc_jax.config.generation import GroundedDataConfig
from kgc_jax.data.dialogue import NO_KNOWLEDGE, Dialogue, Passage
from kgc_jax.data.tokenizer import Texts, Tokenizer

NONE = -1

Indices = Int[np.ndarray, " n"]
Candidate = tuple[str, str]
"""A sentence and the title that the encoder reads with it."""

_NO_KNOWLEDGE: Candidate = (NO_KNOWLEDGE, "")


@dataclass(frozen=True, eq=False)
class TurnTable:
    """A *row* is an index into `texts`, and a *candidate* an index into `sentences`.

    Candidates are numbered alphabetically and each pool is sorted, so nothing that is computed from
    this table, not even the winner of a tie, can depend on the order of a pool in its file.
    """

    texts: Texts
    sentences: list[str]
    sentence_rows: Int[np.ndarray, " candidates"]
    no_knowledge: int

    dialogue: Int[np.ndarray, " turns"]
    previous: Int[np.ndarray, " turns"]  # The turn before, or NONE.
    identity: UInt32[np.ndarray, " turns"]  # A hash of id and turn number, from which random keys follow.
    query_rows: Int[np.ndarray, " turns"]
    previous_query_rows: Int[np.ndarray, " turns"]
    previous_response_rows: Int[np.ndarray, " turns"]
    pool_numbers: Int[np.ndarray, " turns"]
    distinct_pools: list[Indices]

    gold: Int[np.ndarray, " turns"]  # A candidate, or NONE if the turn is unlabelled.
    targets: Texts  # Of length 0 where there is no response.

    def __len__(self) -> int:
        return len(self.gold)

    @functools.cached_property
    def pools(self) -> list[Indices]:
        """Each turn's candidates."""
        return [self.distinct_pools[number] for number in self.pool_numbers]

    @functools.cached_property
    def tracked_gold(self) -> Int[np.ndarray, " turns"]:
        """The gold candidate of the turn before, or NONE; on a first turn, the no-knowledge candidate."""
        return np.where(self.previous == NONE, self.no_knowledge, self.gold[self.previous])

    @functools.cached_property
    def gold_rows(self) -> Int[np.ndarray, " turns"]:
        """The row of each turn's gold sentence; that of the no-knowledge candidate stands in for a missing one."""
        return self.sentence_rows[np.where(self.gold == NONE, self.no_knowledge, self.gold)]


def build_table(dialogues: Sequence[Dialogue], tokenizer: Tokenizer, config: GroundedDataConfig) -> TurnTable:
    turns = [turn for dialogue in dialogues for turn in dialogue.turns]
    numbers = np.concatenate([np.arange(len(dialogue.turns)) for dialogue in dialogues])
    previous = np.where(numbers > 0, np.arange(len(turns)) - 1, NONE)
    candidates, pools, pool_numbers = _number_candidates(dialogues, config.titles)
    sentences = [text for text, _ in candidates]

    utterances = [turn.query for turn in turns]
    utterances += [turns[before].query if before != NONE else "" for before in previous]
    utterances += [turns[before].response or "" if before != NONE else "" for before in previous]
    titled = [f"{title}: {text}" if title else text for text, title in candidates]
    texts, rows = _distinct(
        tokenizer.utterances(utterances, config.query_length),
        tokenizer.sentences(titled, config.knowledge_length),
    )
    query_rows, previous_query_rows, previous_response_rows = rows[: len(utterances)].reshape(3, -1)

    targets = tokenizer.targets([turn.response or "" for turn in turns], config.response_length)
    targets.lengths[[turn.response is None for turn in turns]] = 0
    gold = [
        pool[_position(sentences, pool, turn.right_choices[0])] if turn.right_choices else NONE
        for turn, pool in zip(turns, (pools[number] for number in pool_numbers), strict=True)
    ]
    names = [f"{dialogue.id}/{number}" for dialogue in dialogues for number in range(len(dialogue.turns))]
    return TurnTable(
        texts=texts,
        sentences=sentences,
        sentence_rows=rows[len(utterances) :],
        no_knowledge=candidates.index(_NO_KNOWLEDGE),
        dialogue=np.cumsum(numbers == 0) - 1,
        previous=previous,
        identity=np.array([zlib.crc32(name.encode()) for name in names], np.uint32),
        query_rows=query_rows,
        previous_query_rows=previous_query_rows,
        previous_response_rows=previous_response_rows,
        pool_numbers=pool_numbers,
        distinct_pools=pools,
        gold=np.array(gold),
        targets=targets,
    )


def _number_candidates(dialogues: Sequence[Dialogue], titles: bool) -> tuple[list[Candidate], list[Indices], Indices]:
    """The sorted candidates, a pool for each list of passages, and which of those each turn has."""

    def listed(passages: list[Passage]) -> list[Candidate]:
        found = [(text, p.title or "" if titles else "") for p in passages for text in p.sentences]
        return [_NO_KNOWLEDGE, *found]

    by_turn = [dialogue.pool(turn) for dialogue in dialogues for turn in dialogue.turns]
    distinct = {id(passages): passages for passages in by_turn}
    candidates = sorted({candidate for passages in distinct.values() for candidate in listed(passages)})
    number = {candidate: index for index, candidate in enumerate(candidates)}
    pools = [np.unique([number[c] for c in listed(passages)]) for passages in distinct.values()]
    place = {key: index for index, key in enumerate(distinct)}
    return candidates, pools, np.array([place[id(passages)] for passages in by_turn])


def _position(sentences: list[str], pool: Indices, text: str) -> int:
    return bisect.bisect_left(pool, text, key=sentences.__getitem__)


def _distinct(*groups: Texts) -> tuple[Texts, Indices]:
    """The distinct token sequences of all groups, and the row of each original one."""
    width = max(group.ids.shape[1] for group in groups)
    ids = np.concatenate([np.pad(group.ids, [(0, 0), (0, width - group.ids.shape[1])]) for group in groups])
    lengths = np.concatenate([group.lengths for group in groups])
    as_bytes = ids.view(f"V{ids.strides[0]}")[:, 0]
    _, first, rows = np.unique(as_bytes, return_index=True, return_inverse=True)
    return Texts(ids[first], lengths[first]), rows.astype(np.int32)
