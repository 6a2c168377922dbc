"""Multi-head attention, with keys and values that can be computed once and kept."""

from typing import NamedTuple

import flax.linen as nn
import jax
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from kgc_jax.layers.elementwise import dropout
from kgc_jax.layers.linear import linear, mask_scores, matmul


class KeyValues(NamedTuple):
    keys: Float[Array, "batch heads source depth"]
    values: Float[Array, "batch heads source depth"]


class Attention(nn.Module):
    """softmax(Q K^T / sqrt(depth)) V. The caller applies the four projections, in the layout it has."""

    width: int
    heads: int
    dropout: float
    dtype: DTypeLike
    heads_dtype: DTypeLike  # Of the keys and values, and of the products with them.

    def setup(self) -> None:
        self.query, self.key, self.value, self.output = (linear(self.width, self.dtype) for _ in range(4))

    def split(self, keys: Float[Array, "batch source width"], values: Float[Array, "batch source width"]) -> KeyValues:
        return KeyValues(self._heads(keys), self._heads(values))

    def read(self, source: Float[Array, "batch source width"]) -> KeyValues:
        return self.split(self.key(source), self.value(source))

    @nn.compact
    def attend(
        self,
        queries: Float[Array, "batch target width"],
        source: KeyValues,
        mask: Bool[Array, "batch _ source"],
    ) -> Float[Array, "batch target width"]:
        scaled = self._heads(queries * (self.width // self.heads) ** -0.5)
        scores = matmul(scaled, source.keys.mT, self.heads_dtype)
        weights = dropout(jax.nn.softmax(mask_scores(scores, mask[:, None])), self.dropout)
        return matmul(weights, source.values, self.heads_dtype).swapaxes(1, 2).reshape(queries.shape)

    def _heads(self, x: Float[Array, "batch length width"]) -> Float[Array, "batch heads length depth"]:
        return x.reshape(*x.shape[:2], self.heads, -1).swapaxes(1, 2).astype(self.heads_dtype)
