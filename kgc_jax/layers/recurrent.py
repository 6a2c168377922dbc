"""Recurrence with as little as can be inside the loop, and an LSTM that is built on it."""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from kgc_jax.layers.linear import linear, matmul

Step = Callable[[tuple[Any, Array], Array, Any, Any], tuple[Any, Array]]
"""From a state, the gates, the step's own inputs and the shared ones, to the next state. A state ends in its output."""


def _recur(
    step: Step, dtype: DTypeLike, kernel: Array, start: tuple[Any, Array], offsets: Array, inputs: Any, shared: Any
) -> Array:
    """The output of each step, whose gates are `the output before @ kernel + its offsets`. Steps are the first axis.

    The backward pass reruns `step`, which is cheaper than keeping all its values.
    """

    def advance(state: tuple[Any, Array], own: tuple[Array, Any]) -> tuple[tuple[Any, Array], Array]:
        state = jax.checkpoint(step, prevent_cse=False)(state, matmul(state[1], kernel, dtype) + own[0], own[1], shared)
        return state, state[1]

    return jax.lax.scan(advance, start, (offsets, inputs))[1]


def _forward(step: Step, dtype: DTypeLike, kernel: Array, start: tuple[Any, Array], *rest: Any) -> tuple[Array, Any]:
    outputs, pull_back = jax.vjp(functools.partial(_recur, step, dtype, kernel), start, *rest)
    return outputs, (pull_back, jnp.concatenate([start[1][None], outputs[:-1]]))


def _backward(step: Step, dtype: DTypeLike, residuals: Any, gradient: Array) -> tuple[Any, ...]:
    """The kernel's gradient is one large product after the loop, where JAX's own would add a small one at each step."""
    pull_back, before = residuals
    start, offsets, *rest = pull_back(gradient)
    kernel = matmul(before.reshape(-1, before.shape[-1]).T, offsets.reshape(-1, offsets.shape[-1]), dtype)
    return kernel, start, offsets, *rest


recur = jax.custom_vjp(_recur, nondiff_argnums=(0, 1))
recur.defvjp(_forward, _backward)


class LSTM(nn.Module):
    """The output at each step. The forget gate's bias is offset by 1."""

    width: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, inputs: Float[Array, "batch steps features"]) -> Float[Array, "batch steps width"]:
        recurrent = self.param("recurrent", nn.initializers.xavier_uniform(), (self.width, 4 * self.width))

        def step(state: tuple[Array, Array], gates: Array, *_: None) -> tuple[Array, Array]:
            write, forget, show, content = jnp.split(gates, 4, axis=-1)
            cell = jax.nn.sigmoid(forget + 1) * state[0] + jax.nn.sigmoid(write) * jnp.tanh(content)
            return cell, jax.nn.sigmoid(show) * jnp.tanh(cell)

        zeros = jnp.zeros((len(inputs), self.width))
        projected = linear(4 * self.width, self.dtype, "input")(inputs.swapaxes(0, 1))
        return recur(step, self.dtype, recurrent, (zeros, zeros), projected, None, None).swapaxes(0, 1)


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
