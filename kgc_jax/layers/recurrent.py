"""An LSTM that projects all its inputs in one product, ahead of the scan."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from kgc_jax.layers.linear import einsum, linear


class LSTM(nn.Module):
    """The output at each step. The forget gate's bias is offset by 1."""

    width: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, inputs: Float[Array, "batch steps features"]) -> Float[Array, "batch steps width"]:
        recurrent = self.param("recurrent", nn.initializers.xavier_uniform(), (self.width, 4 * self.width))

        def step(state: tuple[Array, Array], projected: Array) -> tuple[tuple[Array, Array], Array]:
            cell, output = state
            gates = projected + einsum("bd,dg->bg", output, recurrent, self.dtype)
            write, forget, show, content = jnp.split(gates, 4, axis=-1)
            cell = jax.nn.sigmoid(forget + 1) * cell + jax.nn.sigmoid(write) * jnp.tanh(content)
            output = jax.nn.sigmoid(show) * jnp.tanh(cell)
            return (cell, output), output

        zeros = jnp.zeros((len(inputs), self.width))
        projected = linear(4 * self.width, self.dtype, "input")(inputs.swapaxes(0, 1))
        return jax.lax.scan(step, (zeros, zeros), projected)[1].swapaxes(0, 1)


class BiLSTMSummary(nn.Module):
    """The last states of a forward and a backward LSTM, joined; zeros for an empty sequence."""

    width: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, inputs: Float[Array, "batch steps features"], lengths: Int[Array, " batch"]
    ) -> Float[Array, "batch both"]:
        rows, last = jnp.arange(len(inputs)), jnp.maximum(lengths - 1, 0)
        reversed_steps = jnp.maximum(last[:, None] - jnp.arange(inputs.shape[1]), 0)
        directions = {"forward": inputs, "backward": inputs[rows[:, None], reversed_steps]}
        states = [LSTM(self.width, self.dtype, name=name)(own)[rows, last] for name, own in directions.items()]
        return jnp.concatenate(states, axis=-1) * (lengths > 0)[:, None]
