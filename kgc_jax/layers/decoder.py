"""A Transformer decoder over a list of memories (DukeNet, Eq. 6).

Teacher forcing and decoding run the same code: the first on whole replies, the second on one token of
each, with the keys and values of the earlier tokens kept in a cache.
"""

from collections.abc import Sequence
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from kgc_jax.config.generation_models import TransformerDecoderConfig
from kgc_jax.layers.attention import Attention, KeyValues
from kgc_jax.layers.bert import ACTIVATIONS
from kgc_jax.layers.elementwise import dropout
from kgc_jax.layers.heads import Distribution, Head, Memory, Steps, Tokens
from kgc_jax.layers.linear import linear
from kgc_jax.layers.ragged import Ragged


class Cache(NamedTuple):
    layers: list[KeyValues]
    written: Int[Array, "batch length"]


class Sources(NamedTuple):
    """The memories, with all that the decoder derives from them alone."""

    memories: Sequence[Memory]
    by_layer: list[list[KeyValues]]
    head_keys: list[Array]


def _cache_dtype(dtype: DTypeLike) -> DTypeLike:
    """A CPU attends from one token in float32, and would convert all keys and values at every step."""
    return jnp.float32 if jax.default_backend() == "cpu" else dtype


class DecoderLayer(nn.Module):
    """Each sublayer does x = LayerNorm(x); x += f(x). As in the authors' code, the residual is normalised."""

    width: int
    heads: int
    feed_forward: int
    memories: int
    dropout: float
    dtype: DTypeLike
    activation: str

    def setup(self) -> None:
        settings = self.width, self.heads, self.dropout, self.dtype, _cache_dtype(self.dtype)
        self.self_attention = Attention(*settings)
        self.attentions = [Attention(*settings) for _ in range(self.memories)]
        self.norms = [nn.LayerNorm(1e-5) for _ in range(self.memories + 2)]
        self.expand, self.contract = linear(self.feed_forward, self.dtype), linear(self.width, self.dtype)

    def read(self, memories: Sequence[Memory]) -> list[KeyValues]:
        return [attention.read(m.states) for attention, m in zip(self.attentions, memories, strict=True)]

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "tokens width"],
        layout: Ragged,
        memories: Sequence[Memory],
        sources: Sequence[KeyValues],
        past: KeyValues | None,
        start: Int[Array, ""] | int,
    ) -> tuple[Float[Array, "tokens width"], KeyValues]:
        def attend(attention: Attention, x: Array, source: KeyValues, mask: Bool[Array, "..."]) -> Array:
            read = attention.attend(layout.spread(attention.query(x)), source, mask)
            return x + dropout(attention.output(layout.flatten(read)), self.dropout)

        x, own = self.norms[0](x), self.self_attention
        seen = own.split(layout.spread(own.key(x)), layout.spread(own.value(x)))
        if past is not None:
            seen = jax.tree.map(lambda old, new: jax.lax.dynamic_update_slice_in_dim(old, new, start, 2), past, seen)
        causal = jnp.arange(seen.keys.shape[2]) <= start + jnp.arange(layout.grid.shape[1])[:, None]
        x = attend(own, x, seen, causal[None])
        for attention, norm, memory, source in zip(self.attentions, self.norms[1:-1], memories, sources, strict=True):
            x = attend(attention, norm(x), source, memory.mask[:, None])
        x = self.norms[-1](x)
        hidden = dropout(ACTIVATIONS[self.activation](self.expand(x)), self.dropout)
        return x + dropout(self.contract(hidden), self.dropout), seen


class TransformerDecoder(nn.Module):
    config: TransformerDecoderConfig
    width: int
    memories: int
    head: Head
    dropout: float
    dtype: DTypeLike
    activation: str = "gelu"

    def setup(self) -> None:
        sizes = self.width, self.config.decoder_heads, self.config.decoder_feed_forward, self.memories
        self.layers = [
            DecoderLayer(*sizes, self.dropout, self.dtype, self.activation) for _ in range(self.config.decoder_layers)
        ]

    def read(self, memories: Sequence[Memory]) -> Sources:
        return Sources(memories, [layer.read(memories) for layer in self.layers], self.head.read(memories))

    def empty_cache(self, sources: Sources, length: int) -> Cache:
        batch, heads = len(sources.memories[0].ids), self.config.decoder_heads
        zeros = jnp.zeros((batch, heads, length, self.width // heads), _cache_dtype(self.dtype))
        return Cache([KeyValues(zeros, zeros)] * len(self.layers), jnp.zeros((batch, length), jnp.int32))

    def __call__(
        self, tokens: Tokens, layout: Ragged, sources: Sources, cache: Cache | None, start: Int[Array, ""] | int
    ) -> tuple[Distribution, Cache]:
        """The distribution after each token. The grid's first column is position `start` of the reply."""
        x, updated, written = tokens.vectors, [], layout.spread(tokens.ids)
        if cache is not None:
            written = jax.lax.dynamic_update_slice_in_dim(cache.written, written, start, 1)
        for index, layer in enumerate(self.layers):
            past = None if cache is None else cache.layers[index]
            x, seen = layer(x, layout, sources.memories, sources.by_layer[index], past, start)
            updated.append(seen)
        steps = Steps(tokens, x, layout, written, start, decoding=cache is not None)
        return self.head(steps, sources.memories, sources.head_keys), Cache(updated, written)
