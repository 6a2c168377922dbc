"""Fitting texts of many lengths into arrays of few shapes, with little padding."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Int

from kgc_jax.data.table import NONE, Indices
from kgc_jax.data.tokenizer import Texts

AnyArray: TypeAlias = Any
"""A field of a batch: a NumPy array while the host builds it, and a JAX array inside a step."""

TEXTS_PER_STRIP = 16


class Packed(NamedTuple):
    """Texts laid end to end in strips. Each strip has `TEXTS_PER_STRIP` slots, some of them empty."""

    ids: Int[AnyArray, "strips width"]
    positions: Int[AnyArray, "strips width"]  # From 0 in each text.
    segments: Int[AnyArray, "strips width"]  # Which of the strip's slots a token is in; NONE for padding.
    starts: Int[AnyArray, " slots"]  # Where each slot's text begins, counted over all strips.
    lengths: Int[AnyArray, " slots"]


def round_up(count: float, smallest_step: int = 1, steps_per_doubling: int = 1) -> int:
    """The next of a few sizes, so that few shapes are compiled: 1, 2, 4, 8, ... by default."""
    doubling = 1 << max(int(count) - 1, 1).bit_length() - 1
    step = max(doubling // steps_per_doubling, smallest_step)
    return max(-(-int(count) // step), 1) * step


def strip_width(texts: Texts, sentence_length: int) -> int:
    """Narrow strips waste less attention. Many sentences are cut to the same length, so a multiple of it packs well."""
    return -(-texts.ids.shape[1] // sentence_length) * sentence_length


def plan_strips(texts: Texts, rows: Indices, width: int) -> list[list[int]]:
    """Share out the rows among strips, always adding the longest text that still fits."""
    waiting: list[list[int]] = [[] for _ in range(texts.ids.shape[1] + 1)]
    for row, length in zip(rows.tolist(), texts.lengths[rows].tolist(), strict=True):
        waiting[length].append(row)
    strips = []
    while any(waiting):
        strip: list[int] = []
        room = width
        for length in range(len(waiting) - 1, 0, -1):
            while waiting[length] and length <= room and len(strip) < TEXTS_PER_STRIP:
                strip.append(waiting[length].pop())
                room -= length
        strips.append(strip)
    return strips


def pack(texts: Texts, strips: Sequence[list[int]], count: int, width: int) -> tuple[Packed, Indices]:
    """`count` strips, the last of them empty if need be, and the row in each slot (or NONE)."""
    rows = pad_rows(strips, count, TEXTS_PER_STRIP)
    lengths = np.where(rows == NONE, 0, texts.lengths[rows])
    starts = (np.cumsum(lengths, axis=1) - lengths + width * np.arange(count)[:, None]).ravel()
    slot, position = token_places(lengths.ravel())
    ids, positions, segments = np.zeros((3, count * width), np.int32)
    segments[:] = NONE
    at = starts[slot] + position
    ids[at], positions[at] = texts.ids[rows.ravel()[slot], position], position
    segments[at] = slot % TEXTS_PER_STRIP
    ids, positions, segments = (array.reshape(count, width) for array in (ids, positions, segments))
    return Packed(ids, positions, segments, starts.astype(np.int32), lengths.ravel()), rows.ravel()


def token_places(lengths: Indices) -> tuple[Indices, Indices]:
    """For each token of texts with these lengths: which text it is in, and where."""
    text = np.repeat(np.arange(len(lengths)), lengths)
    return text, np.arange(len(text)) - (np.cumsum(lengths) - lengths)[text]


def pad_rows(rows: Iterable[Sequence[int] | Indices], count: int, width: int) -> Int[np.ndarray, "count width"]:
    padded = np.full((count, width), NONE, np.int32)
    for index, row in enumerate(rows):
        padded[index, : len(row)] = row
    return padded


def fill(items: Indices, size: int, spare: int | None = None) -> Indices:
    """Exactly `size` items: copies of `spare`, or else of the last one, make up the number."""
    return np.append(items, np.full(size - len(items), items[-1] if spare is None else spare))


def cut(items: Indices, size: int) -> list[Indices]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def fill_bins(groups: Iterable[Indices], weights: Indices, most_items: int, most_weight: int) -> list[Indices]:
    """Cut a sequence of items into runs within both limits, splitting a group only if no run can hold it."""

    def fits(items: list[int], weight: int) -> bool:
        return len(items) <= most_items and weight <= most_weight

    bins: list[list[int]] = [[]]
    load = 0
    for group in groups:
        whole = group.tolist()
        for piece in [whole] if fits(whole, weights[whole].sum()) else [[item] for item in whole]:
            weight = weights[piece].sum()
            if not fits(bins[-1] + piece, load + weight):
                bins.append([])
                load = 0
            bins[-1] += piece
            load += weight
    return [np.array(items) for items in bins if items]
