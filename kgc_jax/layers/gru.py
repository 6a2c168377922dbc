"""A GRU encoder, and a GRU decoder with attention. Their inputs are projected in one product, ahead of the scan."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from kgc_jax.layers.elementwise import dropout
from kgc_jax.layers.heads import Memory, Softmax, Tokens
from kgc_jax.layers.linear import einsum, linear, mask_scores
from kgc_jax.layers.ragged import Ragged

State = Float[Array, "batch width"]


class GRUCell(nn.Module):
    @nn.compact
    def __call__(self, state: State, projected: Float[Array, "batch gates"]) -> State:
        """`projected` is a linear map of the input, to the reset gate, the update gate and the new content."""
        reset, keep, content = jnp.split(projected, 3, axis=-1)
        own = jnp.split(linear(projected.shape[-1], jnp.float32, "recurrent")(state), 3, axis=-1)
        reset, keep = jax.nn.sigmoid(reset + own[0]), jax.nn.sigmoid(keep + own[1])
        return keep * state + (1 - keep) * jnp.tanh(content + reset * own[2])


def _scan(step: type[nn.Module], **options: Any) -> Any:
    return nn.scan(step, variable_broadcast="params", split_rngs={"params": False}, out_axes=1, **options)


class _EncoderStep(nn.Module):
    @nn.compact
    def __call__(self, state: State, projected: Array, restarts: Array) -> tuple[State, State]:
        state = GRUCell(name="cell")(jnp.where(restarts[:, None], 0, state), projected)
        return state, state


class GRUEncoder(nn.Module):
    """Bidirectional, with half the width each way. A row may hold several texts, end to end."""

    width: int
    dtype: DTypeLike

    @nn.compact
    def __call__(
        self, embedded: Float[Array, "rows length features"], segments: Int[Array, "rows length"]
    ) -> Float[Array, "rows length width"]:
        halves = []
        for name, step in (("forward", 1), ("backward", -1)):
            projected = linear(3 * self.width // 2, self.dtype, f"{name}_input")(embedded)
            scan = _scan(_EncoderStep, in_axes=1, reverse=step < 0)(name=name)
            start = jnp.zeros((len(embedded), self.width // 2))
            halves.append(scan(start, projected, segments != jnp.roll(segments, step, axis=1))[1])
        return jnp.concatenate(halves, axis=-1)


def ends(states: Float[Array, "tokens width"], starts: Int[Array, " texts"], lengths: Int[Array, " texts"]) -> Array:
    """Each text's vector: the forward state at its last token, and the backward state at its first."""
    forward, backward = jnp.split(states, 2, axis=-1)
    return jnp.concatenate([forward[starts + jnp.maximum(lengths - 1, 0)], backward[starts]], axis=-1)


class GRUSources(NamedTuple):
    states: Float[Array, "batch source width"]
    mask: Bool[Array, "batch source"]
    first: State
    knowledge: Float[Array, "batch gates"] | None


class _DecoderStep(nn.Module):
    @nn.compact
    def __call__(self, state: State, projected: Array, sources: GRUSources) -> tuple[State, Array]:
        width = state.shape[-1]
        weights = jax.nn.softmax(mask_scores(einsum("bd,bsd->bs", state, sources.states, jnp.float32), sources.mask))
        read = einsum("bs,bsd->bd", weights, sources.states, jnp.float32)

        def advance(name: str, given: Array) -> State:
            inputs = given + linear(3 * width, jnp.float32, f"{name}_read", use_bias=False)(read)
            return GRUCell(name=name)(state, inputs)

        new = advance("word", projected)
        if sources.knowledge is not None:
            a = jnp.tanh(linear(width, jnp.float32, "word_output")(new))
            b = jnp.tanh(linear(width, jnp.float32, "knowledge_output")(advance("knowledge", sources.knowledge)))
            gate = jax.nn.sigmoid(linear(1, jnp.float32, "gate")(jnp.concatenate([a, b], axis=-1)))
            new = gate * a + (1 - gate) * b
        return new, jnp.concatenate([read, new], axis=-1)


class GRUDecoder(nn.Module):
    """s_i = GRU([y_{i-1}; c_i], s_{i-1}), where c_i is what s_{i-1} reads from the context by attention.

    Given a knowledge vector k, a second GRU reads [k; c_i], and a gate fuses the two (Yao et al., 2017).
    """

    width: int
    dropout: float
    dtype: DTypeLike

    def setup(self) -> None:
        self.first, self.knowledge_input = linear(self.width, self.dtype), linear(3 * self.width, self.dtype)

    def read(self, context: Memory, summary: State, knowledge: State | None = None) -> GRUSources:
        projected = None if knowledge is None else self.knowledge_input(knowledge)
        return GRUSources(context.states, context.mask, jnp.tanh(self.first(summary)), projected)

    def empty_cache(self, sources: GRUSources, length: int) -> State:
        return sources.first

    @nn.compact
    def __call__(
        self, tokens: Tokens, layout: Ragged, sources: GRUSources, cache: State | None, start: Int[Array, ""] | int
    ) -> tuple[Softmax, State]:
        projected = layout.spread(linear(3 * self.width, self.dtype, "word_input")(tokens.vectors))
        scan = _scan(_DecoderStep, in_axes=(1, nn.broadcast))(name="step")
        state, outputs = scan(sources.first if cache is None else cache, projected, sources)
        hidden = linear(self.width, self.dtype, "hidden")(dropout(layout.flatten(outputs), self.dropout))
        return Softmax(linear(len(tokens.table), self.dtype, "vocabulary")(hidden)), state
