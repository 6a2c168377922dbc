"""The dynamic memory of a Recurrent Entity Network (Henaff et al., 2017)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from kgc_jax.layers.linear import einsum, matmul
from kgc_jax.layers.recurrent import recur

SMALL_NORMAL = nn.initializers.normal(0.1)


def prelu(x: Float[Array, "*batch width"], slopes: Float[Array, " width"]) -> Float[Array, "*batch width"]:
    return jnp.where(x >= 0, x, slopes * x)


def _sums(x: Float[Array, "*batch width"]) -> Float[Array, " *batch"]:
    """As a product, which is one operation on a CPU where a sum is two."""
    return einsum("...d,d->...", x, jnp.ones(x.shape[-1]), jnp.float32)


class EntityMemory(nn.Module):
    """Blocks with keys k and states h, which start as the keys. Each line e updates all of them:

        g = sigmoid(e . h + e . k)      c = PReLU(G h + V k + W e)      h = (h + g c) / |h + g c|

    A dialogue is scanned once, and each turn reads the state that was reached by then.
    """

    blocks: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, lines: Float[Array, "batch lines width"], written: Int[Array, "batch turns"] | slice
    ) -> Float[Array, "batch turns blocks width"]:
        """The states after each turn's first `written` lines. Padding comes last, so nothing reads it.

        A slice stands for counts that are the same in every dialogue, and is quicker.
        """
        batch, _, width = lines.shape
        keys = self.param("keys", SMALL_NORMAL, (self.blocks, width))
        g, v, w = (self.param(name, SMALL_NORMAL, (width, width)) for name in ("G", "V", "W"))
        slopes = self.param("slopes", nn.initializers.ones, (width,))

        def write(
            state: tuple[None, Array], content: Array, own: tuple[Array, Array], slopes: Array
        ) -> tuple[None, Array]:
            (_, states), (line, key_match) = state, own
            gate = jax.nn.sigmoid(_sums(line[:, None] * states) + key_match)
            states += gate[..., None] * prelu(content, slopes)
            return None, states * jax.lax.rsqrt(_sums(jnp.square(states)) + 1e-8)[..., None]

        start, steps = jnp.broadcast_to(keys, (batch, *keys.shape)), lines.swapaxes(0, 1)
        offsets = matmul(keys, v, self.dtype) + matmul(steps, w, self.dtype)[:, :, None]
        key_matches = matmul(steps, keys.T, jnp.float32)
        states = recur(write, self.dtype, g, (None, start), offsets, (steps, key_matches), slopes)
        states = jnp.concatenate([start[None], states])
        if isinstance(written, slice):
            return states[written].swapaxes(0, 1)
        return states[written, jnp.arange(batch)[:, None]]
