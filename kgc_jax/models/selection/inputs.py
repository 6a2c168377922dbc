"""What a network that chooses from a list is, and what the memory networks read: lines from three sources."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from kgc_jax.data.packing import AnyArray
from kgc_jax.layers.heads import Softmax

SOURCES = ("user", "system", "results")


class Network(nn.Module):
    """Calling it on whole dialogues gives a score for each option at each turn."""

    def nll(self, dialogues: Any, labels: Int[Array, "batch turns"]) -> Float[Array, "batch turns"]:
        return -Softmax(self(dialogues).reshape(labels.size, -1)).log_prob(labels.ravel()).reshape(labels.shape)


class Lines(NamedTuple):
    """One source's lines. Their tokens lie end to end, so short lines cost little."""

    words: Int[AnyArray, " tokens"]
    tags: Int[AnyArray, " tokens"]
    places: Int[AnyArray, " tokens"]  # From 0 in each line.
    owners: Int[AnyArray, " tokens"]  # Each token's line, counted over the batch; one past the last for padding.
    lengths: Int[AnyArray, "batch lines"]

    def sums(self, values: Float[Array, "tokens width"]) -> Float[Array, "batch lines width"]:
        sums = jax.ops.segment_sum(values, self.owners, self.lengths.size, indices_are_sorted=True)
        return sums.reshape(*self.lengths.shape, -1)


class Talk(NamedTuple):
    """Turn t may read the user's lines up to t, the system's before t, and the first `returned[t]` results."""

    user: Lines
    system: Lines
    results: Lines
    returned: Int[AnyArray, "batch turns"]  # Never falls, not even over turns that are padding.

    @property
    def before_query(self) -> Int[Array, "batch turns"]:
        """How many lines of the dialogue come before each turn's user line."""
        return self.returned + 2 * jnp.arange(self.returned.shape[1])

    def interleave(self, *sources: Float[Array, "batch _ width"]) -> Float[Array, "batch lines width"]:
        """The vectors of the three sources' lines, in the order in which they came. Padding goes last."""
        result = jnp.arange(self.results.lengths.shape[1])
        earlier_turns = (self.returned[:, None] <= result[:, None]).sum(axis=-1)
        places = jnp.concatenate([self.before_query, self.before_query + 1, result + 2 * earlier_turns], axis=1)
        return jnp.concatenate(sources, axis=1)[jnp.arange(len(places))[:, None], jnp.argsort(places)]
