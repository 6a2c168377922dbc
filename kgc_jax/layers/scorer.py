"""Choosing a sentence from a pool."""

from collections.abc import Sequence
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from kgc_jax.data.packing import AnyArray
from kgc_jax.layers.linear import einsum, linear, mask_scores

SIMILARITY_GAIN = 4.0


class Pool(NamedTuple):
    vectors: Float[AnyArray, "batch pool width"]
    mask: Bool[AnyArray, "batch pool"]

    def take(self, choice: Int[Array, " batch"]) -> Float[Array, "batch width"]:
        return pick(self.vectors, choice)

    def log_probs(self, probe: Float[Array, "batch width"]) -> Float[Array, "batch pool"]:
        """Log-softmax over the real sentences of their dot products with `probe`."""
        return jax.nn.log_softmax(mask_scores(einsum("bd,bpd->bp", probe, self.vectors, jnp.float32), self.mask))


def pick(rows: Float[Array, "batch options ..."], choice: Int[Array, " batch"]) -> Float[Array, "batch ..."]:
    return rows[jnp.arange(len(choice)), choice]


def divergence(q: Float[Array, "batch pool"], p: Float[Array, "batch pool"]) -> Float[Array, " batch"]:
    """KL(q || p), from log-probabilities that have the same padding."""
    return (jnp.exp(q) * jnp.where(jnp.exp(q) > 0, q - p, 0)).sum(axis=-1)


class PoolScorer(nn.Module):
    """Log-softmax over the pool of Linear([state_1; ...; state_n]) . Linear(sentence) (DukeNet, Eq. 3-5).

    The sentence's matrix is applied to the state instead, once a turn and not once a sentence. Its
    bias would add the same amount to every score of a pool, so there is none. It is cheap, and close
    calls matter, so it always computes in float32.

    With `similar_to`, the scores start as a multiple of each sentence's dot product with that state.
    """

    similar_to: int | None = None

    @nn.compact
    def __call__(self, states: Sequence[Float[Array, "batch width"]], pool: Pool) -> Float[Array, "batch pool"]:
        width, similar = pool.vectors.shape[-1], self.similar_to is not None
        state = projection(width, self.similar_to, "state")(jnp.concatenate(states, axis=-1))
        return pool.log_probs(projection(width, 0 if similar else None, "sentence", use_bias=False)(state))


def projection(width: int, similar_to: int | None, name: str | None = None, use_bias: bool = True) -> nn.Dense:
    """A linear layer over joined vectors. With `similar_to`, it starts as a multiple of that one of them."""
    start = None if similar_to is None else identity(SIMILARITY_GAIN, -similar_to * width)
    return linear(width, jnp.float32, name, use_bias, start)


def identity(gain: float, diagonal: int = 0) -> nn.initializers.Initializer:
    return lambda key, shape, dtype=jnp.float32, out_sharding=None: gain * jnp.eye(shape[0], shape[1], diagonal, dtype)


def unit(vectors: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
    return vectors * jax.lax.rsqrt(jnp.square(vectors).sum(axis=-1, keepdims=True) + 1e-12)
