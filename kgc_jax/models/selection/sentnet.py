"""SEntNet (Pei, Stienstra, Kiseleva and de Rijke, 2019): an entity memory for each source of a dialogue's lines.

With one memory for all three sources it is EntNet (Henaff et al., 2017).
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from kgc_jax.config.selection import EntityNetworkConfig
from kgc_jax.layers.elementwise import dropout
from kgc_jax.layers.entity_memory import SMALL_NORMAL, EntityMemory, prelu
from kgc_jax.layers.linear import linear, matmul
from kgc_jax.models.selection.inputs import SOURCES, Lines, Network, Talk


class InputModule(nn.Module):
    """A line is the sum over its tokens of position * word + part of speech."""

    longest: int

    @nn.compact
    def __call__(
        self, lines: Lines, words: Float[Array, "tokens width"], tags: Float[Array, "tokens width"]
    ) -> Float[Array, "batch lines width"]:
        positions = self.param("positions", nn.initializers.ones, (self.longest, words.shape[-1]))
        return lines.sums(jnp.asarray(positions)[lines.places] * words + tags)


class OutputModule(nn.Module):
    """Each memory's blocks are weighted by softmax(q . h) and summed to z; the scores are L PReLU(q + H z)."""

    candidates: int
    dropout: float
    dtype: DTypeLike

    @nn.compact
    def __call__(
        self, query: Float[Array, "batch turns width"], memories: list[Float[Array, "batch turns blocks width"]]
    ) -> Float[Array, "batch turns candidates"]:
        def read(states: Array) -> Array:
            weights = jax.nn.softmax(matmul(states, query[..., None], jnp.float32).mT)
            return matmul(weights, states, jnp.float32)[:, :, 0]

        width, z = query.shape[-1], jnp.concatenate([read(states) for states in memories], axis=-1)
        joined = query + linear(width, self.dtype, "H", use_bias=False, kernel_init=SMALL_NORMAL)(z)
        hidden = dropout(prelu(joined, self.param("slopes", nn.initializers.ones, (width,))), self.dropout)
        return linear(self.candidates, self.dtype, "L", use_bias=False, kernel_init=SMALL_NORMAL)(hidden)


class SEntNet(Network):
    config: EntityNetworkConfig
    words: int
    tags: int
    candidates: int
    longest: int
    dropout: float = 0.0
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, talk: Talk) -> Float[Array, "batch turns candidates"]:
        config = self.config
        words = nn.Embed(self.words, config.width, embedding_init=SMALL_NORMAL, name="words")
        tags = nn.Embed(self.tags, config.width, embedding_init=SMALL_NORMAL, name="tags")
        sources = [getattr(talk, source) for source in SOURCES]

        def look_up(table: Array, ids: list[Array]) -> list[Array]:
            """In one go, so that the table's gradient is built once."""
            vectors = jnp.asarray(table)[jnp.concatenate(ids)]
            return jnp.split(vectors, np.cumsum([len(own) for own in ids[:-1]]))

        word_vectors = look_up(words.embedding, [own.words for own in sources])
        tag_vectors = look_up(tags.embedding * config.part_of_speech, [own.tags for own in sources])
        embedded = dict(zip(SOURCES, zip(sources, word_vectors, tag_vectors, strict=True), strict=True))
        query, *lines = (
            dropout(InputModule(self.longest, name=f"{name}_input")(*own), self.dropout)
            for name, own in {"query": embedded["user"], **embedded}.items()
        )

        if config.source_aware:
            written = slice(1, None), slice(None, -1), talk.returned
            streams = dict(zip(SOURCES, zip(lines, written, strict=True), strict=True))
        else:
            streams = {"joint": (talk.interleave(*lines), talk.before_query + 1)}
        memories = [
            EntityMemory(config.blocks, self.dtype, name=f"{name}_memory")(*own) for name, own in streams.items()
        ]
        return OutputModule(self.candidates, self.dropout, self.dtype, name="output")(query, memories)
