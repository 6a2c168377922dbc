"""What a generation model reads. Labels live apart from the context, so prediction never holds them."""

from typing import NamedTuple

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


class Labels(NamedTuple):
    """The labels of a micro-batch, and its place in the whole batch.

    Losses divide by the whole batch's totals, so they add up over micro-batches and devices.
    """

    tracked: Int[AnyArray, " batch"]  # Gold positions in the two pools.
    shifted: Int[AnyArray, " batch"]
    mask: Bool[AnyArray, " batch"]
    identity: UInt32[AnyArray, " batch"]
    slot: Int[AnyArray, " batch"]  # Where each turn stands in the whole batch.
    total_turns: Int[AnyArray, ""]
    total_tokens: Int[AnyArray, ""]


class Batch(NamedTuple):
    context: Context
    memories: Memories
    targets: Targets
    labels: Labels


class Choice(NamedTuple):
    tracked: Int[AnyArray, " batch"]
    shifted: Int[AnyArray, " batch"]
    probability: Float[AnyArray, " batch"]
