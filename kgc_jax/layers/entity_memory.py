"""The dynamic memory of a Recurrent Entity Network (Henaff et al., 2017)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from kgc_jax.layers.linear import einsum

SMALL_NORMAL = nn.initializers.normal(0.1)


def prelu(x: Float[Array, "*batch width"], slopes: Float[Array, " width"]) -> Float[Array, "*batch width"]:
    return jnp.where(x >= 0, x, slopes * x)


class EntityMemory(nn.Module):
    """Blocks with keys k and states h, which start as the keys. Each line e updates all of them:

        g = sigmoid(e . h + e . k)      c = PReLU(G h + V k + W e)      h = (h + g c) / |h + g c|

    A dialogue is scanned once, and each turn reads the state that was reached by then.
    """

    blocks: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, lines: Float[Array, "batch lines width"], written: Int[Array, "batch turns"]
    ) -> Float[Array, "batch turns blocks width"]:
        """The states after each turn's first `written` lines. Padding comes last, so nothing reads it."""
        batch, _, width = lines.shape
        keys = self.param("keys", SMALL_NORMAL, (self.blocks, width))
        g, v, w = (self.param(name, SMALL_NORMAL, (width, width)) for name in ("G", "V", "W"))
        slopes = self.param("slopes", nn.initializers.ones, (width,))
        from_keys = einsum("jd,de->je", keys, v, self.dtype)

        def write(states: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
            line, from_line = step
            gate = jax.nn.sigmoid((line * (states + keys)).sum(axis=-1, keepdims=True))
            states += gate * prelu(einsum("bjd,de->bje", states, g, self.dtype) + from_keys + from_line, slopes)
            states *= jax.lax.rsqrt(jnp.square(states).sum(axis=-1, keepdims=True) + 1e-8)
            return states, states

        start, steps = jnp.broadcast_to(keys, (batch, *keys.shape)), lines.swapaxes(0, 1)[:, :, None]
        _, states = jax.lax.scan(write, start, (steps, einsum("nbod,de->nboe", steps, w, self.dtype)))
        read = states[jnp.maximum(written - 1, 0), jnp.arange(batch)[:, None]]
        return jnp.where(written[..., None, None] > 0, read, keys)
