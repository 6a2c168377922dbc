"""Changes to the next token's log-probabilities."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

LogProbs = Float[Array, "batch vocabulary"]


def block_repeats(log_probs: LogProbs, reply: Int[Array, "batch length"], position: Array, n: int) -> LogProbs:
    """Forbid each token that would complete an n-gram which `reply[:, :position]` already holds."""
    batch, length = reply.shape
    if not 0 < n < length:
        return log_probs
    grams = reply[:, jnp.arange(length - n + 1)[:, None] + jnp.arange(n)]
    latest = reply[:, position - n + 1 + jnp.arange(n - 1)]
    repeats = (grams[..., :-1] == latest[:, None]).all(axis=-1) & (jnp.arange(length - n + 1) + n <= position)
    return log_probs.at[jnp.arange(batch)[:, None], grams[..., -1]].min(jnp.where(repeats, -jnp.inf, jnp.inf))


def nucleus(log_probs: LogProbs, top_p: float) -> LogProbs:
    """Keep the fewest likeliest tokens whose probabilities reach `top_p` (Holtzman et al., 2020).

    The cut-off is found one bit at a time, which is much faster than sorting the vocabulary:
    non-negative floats are ordered as their bits are.
    """
    if top_p >= 1:
        return log_probs
    probs = jax.nn.softmax(log_probs)
    bits = jax.lax.bitcast_convert_type(probs, jnp.int32)

    def refine(index: Array, cut: Array) -> Array:
        higher = cut | (1 << (29 - index))
        return jnp.where(jnp.where(bits >= higher, probs, 0).sum(axis=-1, keepdims=True) >= top_p, higher, cut)

    cut = jax.lax.fori_loop(0, 30, refine, jnp.zeros((len(probs), 1), jnp.int32))
    return jnp.where(bits >= cut, log_probs, -jnp.inf)
