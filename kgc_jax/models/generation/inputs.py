"""What a generation model reads. Labels live apart from the context, so prediction never holds them."""

from typing import NamedTuple

from jaxtyping import Array, Bool, Float, Int, UInt32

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

    inputs: Int[Array, " tokens"]
    outputs: Int[Array, " tokens"]
    mask: Bool[Array, " tokens"]
    layout: Ragged


class Labels(NamedTuple):
    """The labels of a micro-batch, and its place in the whole batch.

    Losses divide by the whole batch's totals, so they add up over micro-batches and devices.
    """

    tracked: Int[Array, " batch"]  # Gold positions in the two pools.
    shifted: Int[Array, " batch"]
    mask: Bool[Array, " batch"]
    identity: UInt32[Array, " batch"]
    slot: Int[Array, " batch"]  # Where each turn stands in the whole batch.
    total_turns: Int[Array, ""]
    total_tokens: Int[Array, ""]


class Batch(NamedTuple):
    context: Context
    memories: Memories
    targets: Targets
    labels: Labels


class Choice(NamedTuple):
    tracked: Int[Array, " batch"]
    shifted: Int[Array, " batch"]
    probability: Float[Array, " batch"]
