"""What a network that chooses from a list needs of its data."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Int

from kgc_jax.config.selection import SelectionConfig
from kgc_jax.data.packing import round_up
from kgc_jax.data.selection import SelectionDialogue
from kgc_jax.data.table import NONE, Indices
from kgc_jax.data.vocabulary import Vocabulary
from kgc_jax.models.selection.inputs import Network

Shape = tuple[int, ...]
"""The padded sizes of a batch's dialogues: first their turns, then whatever else varies."""


class Table(Protocol):
    """A split as arrays. A network scores *options*, which are the candidates unless `options` says otherwise."""

    labels: list[Indices]  # For each dialogue, each turn's right option, or NONE.

    def shape(self, dialogues: Indices) -> Shape:
        """The smallest of a few shapes that holds each of them."""

    def inputs(self, groups: Sequence[Indices], shape: Shape) -> Callable[[Indices], Any]:
        """Builds the network's input for any of `groups`, in arrays of one size. It holds no label."""

    def options(self, group: Indices, shape: Shape) -> Int[np.ndarray, "batch turns options"] | None:
        """The candidate that each option stands for, or NONE if it cannot be chosen."""


class Reader(Protocol):
    """What a network has fixed from its training data before it learns anything, such as its vocabulary."""

    candidates: list[str]
    words: Vocabulary

    def network(self, config: SelectionConfig, dtype: DTypeLike) -> Network: ...

    def table(self, dialogues: Sequence[SelectionDialogue], config: SelectionConfig) -> Table: ...


def candidate_labels(dialogues: Sequence[SelectionDialogue], candidates: Sequence[str]) -> list[Indices]:
    """The labels of a table whose options are the candidates."""
    numbers: dict[str | None, int] = {text: number for number, text in enumerate(candidates)}
    return [np.array([numbers.get(turn.response, NONE) for turn in own.turns]) for own in dialogues]


def padded_turns(turns: int) -> int:
    return round_up(max(turns, 16), smallest_step=8, steps_per_doubling=2)


def padded_rows(vocabulary: Vocabulary) -> int:
    """The size of an embedding table. Runs on much the same data then share their compiled programs."""
    return round_up(vocabulary.size, smallest_step=64, steps_per_doubling=4)


def padded_width(sequences: Sequence[Sequence[str]], limit: int) -> int:
    return min(round_up(max(map(len, sequences)), steps_per_doubling=4), limit)
