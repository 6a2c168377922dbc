"""Choosing a sentence from a pool."""

from collections.abc import Sequence
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from kgc_jax.layers.linear import einsum, linear, mask_scores

SIMILARITY_GAIN = 4.0


class Pool(NamedTuple):
    vectors: Float[Array, "batch pool width"]
    mask: Bool[Array, "batch pool"]

    def take(self, choice: Int[Array, " batch"]) -> Float[Array, "batch width"]:
        return pick(self.vectors, choice)


def pick(rows: Float[Array, "batch options ..."], choice: Int[Array, " batch"]) -> Float[Array, "batch ..."]:
    return rows[jnp.arange(len(choice)), choice]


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
        width = pool.vectors.shape[-1]
        state_init = sentence_init = nn.initializers.xavier_uniform()
        if self.similar_to is not None:
            identity = SIMILARITY_GAIN * jnp.eye(len(states) * width, width, k=-self.similar_to * width)
            state_init = nn.initializers.constant(identity)
            sentence_init = nn.initializers.constant(SIMILARITY_GAIN * jnp.eye(width))
        state = linear(width, jnp.float32, "state", kernel_init=state_init)(jnp.concatenate(states, axis=-1))
        probe = linear(width, jnp.float32, "sentence", use_bias=False, kernel_init=sentence_init)(state)
        scores = einsum("bd,bpd->bp", probe, pool.vectors, jnp.float32)
        return jax.nn.log_softmax(mask_scores(scores, pool.mask))
