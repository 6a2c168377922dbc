"""Pools of sentences as integers."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from kgc_jax.config.generation import GroundedDataConfig
from kgc_jax.data.dialogue import NO_KNOWLEDGE, Passage
from kgc_jax.data.tokenizer import Texts, Tokenizer

NONE = -1
NEIGHBOURS = (-2, -1, 1)

Indices = Int[np.ndarray, " n"]
Candidate = tuple[str, str]
"""A sentence and the title that the encoder reads with it."""

_NO_KNOWLEDGE: Candidate = (NO_KNOWLEDGE, "")


class Knowledge(NamedTuple):
    """A *row* is an index into `texts`, and a *candidate* an index into `sentences`.

    Candidates are numbered alphabetically and each pool is sorted, so no number here, and no winner of a tie,
    depends on the order of a pool in its file. Only `places`, which `data.passages` turns on, tell that order.
    """

    texts: Texts
    sentences: list[str]
    sentence_rows: Int[np.ndarray, " candidates"]
    no_knowledge: int
    pools: list[Indices]
    places: list[Int[np.ndarray, "pool 6"]]  # Passage, position in it, its title's row, and the `NEIGHBOURS`.

    def find(self, pool: Indices, text: str) -> int:
        return pool[bisect.bisect_left(pool, text, key=self.sentences.__getitem__)]


def index_knowledge(pools: Sequence[list[Passage]], tokenizer: Tokenizer, config: GroundedDataConfig) -> Knowledge:
    def listed(passage: Passage) -> list[Candidate]:
        return [(text, passage.title or "" if config.titles else "") for text in passage.sentences]

    candidates = sorted({candidate for pool in pools for p in pool for candidate in listed(p)} | {_NO_KNOWLEDGE})
    number = {candidate: index for index, candidate in enumerate(candidates)}
    titles = sorted({p.title for pool in pools for p in pool if p.title}) if config.passages else []
    titled = [f"{title}: {text}" if title else text for text, title in candidates]
    texts, rows = tokenizer.sentences(titled + titles, config.knowledge_length).distinct()
    title_rows = dict(zip(titles, rows[len(titled) :].tolist(), strict=True))

    members, places, none = [], [], number[_NO_KNOWLEDGE]
    for pool in pools:
        passages = sorted((title_rows.get(p.title or "", NONE), [number[c] for c in listed(p)]) for p in pool)
        own, first = np.unique([none, *(c for _, passage in passages for c in passage)], return_index=True)
        members.append(own)
        if config.passages:
            places.append(_places(passages)[first])
    return Knowledge(texts, [text for text, _ in candidates], rows[: len(titled)], none, members, places)


def _places(passages: Sequence[tuple[int, list[int]]]) -> Int[np.ndarray, "sentences 6"]:
    """The no-knowledge candidate comes first, and is in no passage."""
    rows = [(NONE,) * (3 + len(NEIGHBOURS))]
    for passage, (title, own) in enumerate(passages):
        padded = own + [NONE] * max(map(abs, NEIGHBOURS))
        rows += [(passage, at, title, *(padded[at + step] for step in NEIGHBOURS)) for at in range(len(own))]
    return np.array(rows, np.int32)
