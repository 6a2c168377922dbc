"""Words and part-of-speech tags as integers, for the models that choose a reply from a list."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Int
from msgspec import Struct

PADDING, UNKNOWN = 0, 1


def words_of(text: str) -> list[str]:
    return text.lower().split()


def tags_of(words: Sequence[str]) -> list[str]:
    """A Penn Treebank tag for each word, from TextBlob's English lexicon."""
    from textblob.en import parser  # Slow to import.

    return [tag for _, tag in parser.find_tags(words)]


class Vocabulary(Struct, dict=True):
    """Symbols are numbered from 2, after `PADDING` and `UNKNOWN`."""

    symbols: list[str]

    @classmethod
    def of(cls, sequences: Iterable[Iterable[str]]) -> "Vocabulary":
        return cls(sorted({symbol for sequence in sequences for symbol in sequence}))

    @property
    def size(self) -> int:
        return len(self.symbols) + 2

    def encode(self, sequences: Sequence[Sequence[str]], width: int) -> Int[np.ndarray, "sequences width"]:
        """A long sequence keeps its start."""
        ids = np.full((len(sequences), width), PADDING, np.int32)
        for row, sequence in zip(ids, sequences, strict=True):
            row[: len(sequence)] = [self._numbers.get(symbol, UNKNOWN) for symbol in sequence[:width]]
        return ids

    @functools.cached_property
    def _numbers(self) -> dict[str, int]:
        return {symbol: number for number, symbol in enumerate(self.symbols, start=2)}
