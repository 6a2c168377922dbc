"""What a generation model reads. Labels live apart from the context, so prediction never holds them."""

from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt32

from kgc_jax.data.packing import AnyArray
from kgc_jax.layers.heads import Memory
from kgc_jax.layers.ragged import Ragged
from kgc_jax.layers.scorer import Pool


class Context(NamedTuple):
    """The pooled vectors of X', Y', X, K' and K."""

    previous_query: Float[Array, "batch width"]
    previous_response: Float[Array, "batch width"]
    query: Float[Array, "batch width"]
    previous_pool: Pool
    pool: Pool


class Joined(NamedTuple):
    """X', Y' and X as one text, and K."""

    dialogue: Any  # Its vector; or a `Memory` without states, for a model that encodes it itself.
    pool: Pool


class Conversation(NamedTuple):
    """The latest turns, the current one last, with the sentences of all their pools. A turn that is not `present`
    has empty utterances, and the no-knowledge candidate alone."""

    queries: Float[AnyArray, "batch turns width"]
    responses: Float[AnyArray, "batch turns-1 width"]
    sentences: Float[AnyArray, "batch pool width"]
    in_pool: Bool[AnyArray, "batch turns pool"]
    present: Bool[AnyArray, "batch turns"]


class Matches(NamedTuple):
    """A conversation, with the words that its texts share and each sentence's place in its passage."""

    conversation: Conversation
    overlaps: Float[AnyArray, "batch pool utterances kinds"]  # With the queries, and then the responses.
    query_length: Int[AnyArray, " batch"]
    lengths: Int[AnyArray, "batch pool"]
    no_knowledge: Bool[AnyArray, "batch pool"]
    passage: Int[AnyArray, "batch pool"]  # Negative where there is none, here and below.
    position: Int[AnyArray, "batch pool"]
    neighbours: Int[AnyArray, "batch pool neighbours"]
    titles: Pool


class Reads(NamedTuple):
    """What a model needs in its batches."""

    context: type[Context | Joined | Conversation | Matches] | None  # What it chooses by, if it chooses.
    encoder: Literal["pretrained", "own"] | None  # What encodes the texts that turns share, if any does.
    dialogue: Literal["query", "joined", "joined ids"] | None  # What its decoder attends to, if it has one.
    knowledge: Literal["gold", "pool"] | None = None  # Which sentences' tokens its decoder may get in training.
    response: bool = False  # The true response's vector, in training.
    labels: bool = False
    whole_dialogues: bool = False  # Its batches are counted in dialogues.


class Memories(NamedTuple):
    """What a reply is written from."""

    query: Memory
    knowledge: Any = None  # A `Memory`, if the model reads a sentence's tokens.
    vector: Any = None  # What the `Choice` has handed on.


class Targets(NamedTuple):
    """True responses for teacher forcing: `inputs` is BOS and all but the last token of `outputs`."""

    inputs: Int[AnyArray, " tokens"]
    outputs: Int[AnyArray, " tokens"]
    mask: Bool[AnyArray, " tokens"]
    layout: Ragged


class Subset(NamedTuple):
    """The turns or tokens of a micro-batch that a loss applies to, and how many the whole batch has."""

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
    all_tracked: Bool[AnyArray, "batch pool"]  # Every gold position.
    all_shifted: Bool[AnyArray, "batch pool"]
    response: Any  # The true response's vector, if the model reads it.
    has_response: Subset
    tokens: Subset  # Of the targets.
    words: Subset  # The same without end tokens.
    weight: Float[AnyArray, " batch"]  # In a mean over each dialogue's turns, and then over dialogues.
    salt: UInt32[AnyArray, ""]  # Drawn anew each epoch.
    identity: UInt32[AnyArray, " batch"]
    slot: Int[AnyArray, " batch"]  # Where each turn stands in the whole batch.

    def keys(self, key: PRNGKeyArray | None = None) -> PRNGKeyArray:
        """One a turn. It follows the turn, and not the device or micro-batch that holds it."""
        key = jax.random.key(self.salt) if key is None else key
        return jax.vmap(jax.random.fold_in, in_axes=(None, 0))(key, self.identity)


class Batch(NamedTuple):
    context: Any
    memories: Memories
    targets: Targets
    labels: Labels


class Choice(NamedTuple):
    shifted: Int[AnyArray, " batch"]
    probability: Float[AnyArray, " batch"] | None = None
    tracked: Int[AnyArray, " batch"] | None = None
    tracked_probability: Float[AnyArray, " batch"] | None = None
    vector: Any = None  # What the decoder is to get besides the sentence.

    @staticmethod
    def of(shifted: "LogProbs", tracked: "LogProbs | None" = None) -> "Choice":
        """The likeliest sentence of each distribution."""
        heads = (own for own in (shifted, tracked) if own is not None)
        return Choice(*(value for own in heads for value in (own.argmax(axis=-1), jnp.exp(own.max(axis=-1)))))


LogProbs = Float[Array, "batch pool"]
Terms = dict[str, Float[Array, ""]]
"""A micro-batch's share of each term of a loss."""
