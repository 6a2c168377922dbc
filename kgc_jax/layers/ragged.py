"""Replies of many lengths, stored end to end so that per-token layers see almost no padding."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from kgc_jax.data.packing import AnyArray


class Ragged(NamedTuple):
    """Maps between a flat axis of tokens and the padded grid that attention needs."""

    turn: Int[AnyArray, " tokens"]
    column: Int[AnyArray, " tokens"]
    grid: Int[AnyArray, "batch columns"]  # The token in each cell; any token in a cell that is padding.

    @classmethod
    def one_per_turn(cls, batch: int) -> Self:
        turns = jnp.arange(batch)
        return cls(turns, jnp.zeros_like(turns), turns[:, None])

    def spread(self, x: Float[Array, "tokens width"]) -> Float[Array, "batch columns width"]:
        return x[self.grid]

    def flatten(self, x: Float[Array, "batch columns width"]) -> Float[Array, "tokens width"]:
        return x[self.turn, self.column]
