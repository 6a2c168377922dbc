"""Replies of many lengths, stored end to end so that per-token layers see almost no padding."""

from typing import NamedTuple, Self

import jax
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

    def per_token(self, x: Float[Array, "batch ..."]) -> Float[Array, "tokens ..."]:
        """On a CPU as a product: XLA would fuse a gather into the work that follows, and not vectorise that."""
        if self.grid.shape[1] == 1:
            return x
        if jax.default_backend() != "cpu":
            return x[self.turn]
        return jnp.tensordot(jax.nn.one_hot(self.turn, len(x)), x, axes=1)

    def spread(self, x: Float[Array, "tokens width"]) -> Float[Array, "batch columns width"]:
        return x[self.grid]

    def flatten(self, x: Float[Array, "batch columns width"]) -> Float[Array, "tokens width"]:
        return x[self.turn, self.column]
