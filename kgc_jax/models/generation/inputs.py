"""What a generation model reads. Labels live apart from the context, so prediction never holds them."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from kgc_jax.data.packing import AnyArray
from kgc_jax.layers.copy import Memory
from kgc_jax.layers.ragged import Ragged
from kgc_jax.layers.scorer import Pool


class Context(NamedTuple):
    """The pooled vectors of X', Y', X, K' and K."""

    previous_query: Float[Array, "batch width"]
    previous_response: Float[Array, "batch width"]
    query: Float[Array, "batch width"]
    previous_pool: Pool
    pool: Pool


class Memories(NamedTuple):
    query: Memory
    knowledge: Memory


class Targets(NamedTuple):
    """True responses for teacher forcing: `inputs` is BOS and all but the last token of `outputs`."""

    inputs: Int[AnyArray, " tokens"]
    outputs: Int[AnyArray, " tokens"]
    mask: Bool[AnyArray, " tokens"]
    layout: Ragged


class Subset(NamedTuple):
    """The turns of a micro-batch that a loss applies to, and how many such turns the whole batch has."""

    mask: Bool[AnyArray, " batch"]
    total: Int[AnyArray, ""]

    def mean(self, values: Float[Array, " batch"]) -> Float[Array, ""]:
        """The micro-batch's share of the whole batch's mean. Shares add up over micro-batches and devices."""
        return values.sum(where=self.mask) / jnp.maximum(self.total, 1)


class Labels(NamedTuple):
    """The labels of a micro-batch, and its place in the whole batch."""

    tracked: Int[AnyArray, " batch"]  # Gold positions in the two pools; 0 where a label is missing.
    shifted: Int[AnyArray, " batch"]
    has_tracked: Subset
    has_shifted: Subset
    has_both: Subset
    total_tokens: Int[AnyArray, ""]
    identity: UInt32[AnyArray, " batch"]
    slot: Int[AnyArray, " batch"]  # Where each turn stands in the whole batch.


class Batch(NamedTuple):
    context: Context
    memories: Memories
    targets: Targets
    labels: Labels


class Choice(NamedTuple):
    tracked: Int[AnyArray, " batch"] | None
    shifted: Int[AnyArray, " batch"]
    probability: Float[AnyArray, " batch"]
