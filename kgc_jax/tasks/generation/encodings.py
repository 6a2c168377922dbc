"""Encoded texts, and looking a model's inputs up in them.

The same lookups run in NumPy on a frozen encoder's cache, and in JAX on what a training encoder has
just computed.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeVar

import flax.struct
import jax
import numpy as np
from jaxtyping import Float, Int

from kgc_jax.data.packing import AnyArray, Packed
from kgc_jax.layers.heads import Memory

T = TypeVar("T")


class Rows(flax.struct.PyTreeNode):
    """Stands in a batch for the vectors of some texts; or, with a `length`, for their `Memory`. NONE is padding."""

    rows: Int[AnyArray, "*shape"]
    length: int = flax.struct.field(pytree_node=False, default=0)


def rows_in(tree: Any) -> list[Rows]:
    return [leaf for leaf in jax.tree.leaves(tree, is_leaf=_is_rows) if _is_rows(leaf)]


def map_rows(function: Callable[[Rows], Any], tree: T) -> T:
    return jax.tree.map(lambda leaf: function(leaf) if _is_rows(leaf) else leaf, tree, is_leaf=_is_rows)


def _is_rows(node: Any) -> bool:
    return isinstance(node, Rows)


class Encodings(NamedTuple):
    pooled: Float[AnyArray, "rows width"]
    starts: Int[AnyArray, " rows"]
    lengths: Int[AnyArray, " rows"]
    states: Float[AnyArray, "tokens width"]
    ids: Int[AnyArray, " tokens"]

    @classmethod
    def of(cls, texts: Packed, states: Float[AnyArray, "tokens width"], pooled: Float[AnyArray, "slots width"]) -> Self:
        """The encoder's output for packed texts, whose slots then serve as rows."""
        return cls(pooled, texts.starts, texts.lengths, states, texts.ids.reshape(-1))

    def memory(self, rows: Int[AnyArray, "*shape"], length: int) -> Memory:
        mask = self.lengths[rows][..., None] > np.arange(length)
        tokens = self.starts[rows][..., None] + mask * np.arange(length)
        return Memory(self.states[tokens], self.ids[tokens], mask)


def look_up(tree: T, encodings: Encodings | None) -> T:
    """Without encodings, `Rows` become None."""
    if encodings is None:
        return map_rows(lambda _: None, tree)
    return map_rows(
        lambda own: encodings.memory(own.rows, own.length) if own.length else encodings.pooled[own.rows], tree
    )
