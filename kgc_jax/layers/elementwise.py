"""Common operations, in forms that XLA runs several times faster on a CPU, and no slower elsewhere."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int


class _Dropout(nn.Module):
    """Each element's random bits are a keyed hash of its index: two multiplications, where Threefry has 20 rounds."""

    rate: float

    def __call__(self, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        first, second = jax.random.key_data(self.make_rng("dropout"))[-2:]
        bits = jax.lax.iota(jnp.uint32, x.size).reshape(x.shape) + first
        bits = (bits ^ bits >> 16) * jnp.uint32(0x85EBCA6B) + second  # MurmurHash3's multipliers.
        bits = (bits ^ bits >> 13) * jnp.uint32(0xC2B2AE35)
        return jnp.where(bits >= jnp.uint32(self.rate * 2**32), x / (1 - self.rate), 0)


def dropout(x: Float[Array, "*shape"], rate: float) -> Float[Array, "*shape"]:
    """Always on: inference uses a copy of the model whose rate is 0."""
    return _Dropout(rate)(x) if rate else x


def gelu(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The exact GELU, through erf and not erfc."""
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))


def argmax(scores: Float[Array, "*batch options"]) -> Int[Array, " *batch"]:
    """The first of the best, by two plain reductions."""
    size = scores.shape[-1]
    return jnp.where(scores == scores.max(axis=-1, keepdims=True), jnp.arange(size), size - 1).min(axis=-1)
