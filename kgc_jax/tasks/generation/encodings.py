"""Encoded texts, and looking a model's inputs up in them.

The same lookups run in NumPy on a frozen encoder's cache, and in JAX on what a training encoder has
just computed.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from kgc_jax.config.generation import GroundedDataConfig
from kgc_jax.data.packing import AnyArray, Packed
from kgc_jax.data.table import NONE
from kgc_jax.layers.copy import Memory
from kgc_jax.layers.scorer import Pool
from kgc_jax.models.generation.inputs import Context, Memories


class ContextRows(NamedTuple):
    """A `Context`, with each text's row in place of its vector. Pools are padded with NONE."""

    previous_query: Int[AnyArray, " batch"]
    previous_response: Int[AnyArray, " batch"]
    query: Int[AnyArray, " batch"]
    previous_pool: Int[AnyArray, "batch pool"]
    pool: Int[AnyArray, "batch pool"]


class MemoryRows(NamedTuple):
    query: Int[AnyArray, " batch"]
    knowledge: Int[AnyArray, " batch"]


class Encodings(NamedTuple):
    pooled: Float[AnyArray, "rows width"]
    starts: Int[AnyArray, " rows"]
    lengths: Int[AnyArray, " rows"]
    states: Float[AnyArray, "tokens width"]
    ids: Int[AnyArray, " tokens"]

    @classmethod
    def of(cls, texts: Packed, states: Float[AnyArray, "tokens width"], pooled: Float[AnyArray, "slots width"]) -> Self:
        """The encoder's output for packed texts, whose slots then serve as rows."""
        return cls(pooled, texts.starts, texts.lengths, states, texts.ids.reshape(-1))

    def context(self, rows: ContextRows) -> Context:
        return Context(
            previous_query=self.pooled[rows.previous_query],
            previous_response=self.pooled[rows.previous_response],
            query=self.pooled[rows.query],
            previous_pool=Pool(self.pooled[rows.previous_pool], rows.previous_pool != NONE),
            pool=Pool(self.pooled[rows.pool], rows.pool != NONE),
        )

    def memory(self, rows: Int[AnyArray, " batch"], length: int) -> Memory:
        mask = self.lengths[rows][:, None] > np.arange(length)
        tokens = self.starts[rows][:, None] + mask * np.arange(length)
        return Memory(self.states[tokens], self.ids[tokens], mask)

    def memories(self, rows: MemoryRows, config: GroundedDataConfig) -> Memories:
        return Memories(
            self.memory(rows.query, config.query_length), self.memory(rows.knowledge, config.knowledge_length)
        )
