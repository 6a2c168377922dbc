"""Greedy decoding, nucleus sampling and beam search. Each stops as soon as every reply is settled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from kgc_jax.config.generation import DecodeConfig
from kgc_jax.decoding.filters import LogProbs, block_repeats, nucleus
from kgc_jax.layers.elementwise import argmax

Step = Callable[[Any, Int[Array, " rows"], Int[Array, ""]], tuple[LogProbs, Any]]
"""From a cache, the last tokens and their position to the next tokens' log-probabilities and a new cache."""

Replies = Int[Array, "batch length"]


class _Beams(NamedTuple):
    position: Int[Array, ""]
    cache: Any
    open_replies: Int[Array, "batch beams length"]
    open_scores: Float[Array, "batch beams"]
    best_reply: Replies
    best_score: Float[Array, " batch"]


@dataclass(frozen=True)
class Search:
    """Writes replies of at most `length` tokens, padded with `eos`."""

    config: DecodeConfig
    bos: int
    eos: int
    length: int

    def __call__(self, step: Step, cache: Any, keys: PRNGKeyArray) -> Replies:
        """`keys` has one key a turn. `step` and `cache` have `beam_size` adjacent rows a turn."""
        if self.config.beam_size > 1:
            return self._beam_search(step, cache, len(keys))
        return self._one_path(step, cache, keys)

    def _next(self, step: Step, cache: Any, replies: Replies, position: Array) -> tuple[LogProbs, Any]:
        log_probs, cache = step(cache, jnp.where(position == 0, self.bos, replies[:, position - 1]), position)
        return block_repeats(log_probs, replies, position, self.config.block_ngrams), cache

    def _one_path(self, step: Step, cache: Any, keys: PRNGKeyArray) -> Replies:
        State = tuple[Array, Any, Replies, Bool[Array, " batch"]]

        def sample(key: PRNGKeyArray, log_probs: Array, position: Array) -> Array:
            return jax.random.categorical(jax.random.fold_in(key, position), log_probs)

        def extend(state: State) -> State:
            position, cache, replies, ended = state
            log_probs, cache = self._next(step, cache, replies, position)
            if self.config.top_p:
                kept = nucleus(log_probs / self.config.temperature, self.config.top_p)
                tokens = jax.vmap(sample, in_axes=(0, 0, None))(keys, kept, position)
            else:
                tokens = argmax(log_probs)
            tokens = jnp.where(ended, self.eos, tokens)
            return position + 1, cache, replies.at[:, position].set(tokens), tokens == self.eos

        start = jnp.array(0), cache, jnp.full((len(keys), self.length), self.eos), jnp.zeros(len(keys), bool)
        return jax.lax.while_loop(lambda s: (s[0] < self.length) & ~s[3].all(), extend, start)[2]

    def _beam_search(self, step: Step, cache: Any, batch: int) -> Replies:
        """A reply's score is its log-probability / length ** length_penalty.

        At each step the `beam_size` likeliest extensions survive, and those that end leave the beam.
        A turn is settled once no open reply could beat its best ended one.
        """
        width, turns = self.config.beam_size, jnp.arange(batch)

        def penalty(length: Array | int) -> Array:
            return jnp.float32(length) ** self.config.length_penalty

        def unsettled(beams: _Beams) -> Array:
            return (beams.open_scores.max(axis=1) / penalty(self.length) > beams.best_score).any()

        def extend(beams: _Beams) -> _Beams:
            position = beams.position
            log_probs, cache = self._next(step, beams.cache, beams.open_replies.reshape(-1, self.length), position)
            totals = beams.open_scores.reshape(-1, 1) + log_probs
            scores, chosen = jax.lax.top_k(totals.reshape(batch, -1), width)
            parents, tokens = jnp.divmod(chosen, log_probs.shape[-1])
            replies = beams.open_replies[turns[:, None], parents].at[:, :, position].set(tokens)
            ended = (tokens == self.eos) | (position == self.length - 1)
            final = jnp.where(ended, scores / penalty(position + 1), -jnp.inf)
            better = final.max(axis=1) > beams.best_score
            return _Beams(
                position=position + 1,
                cache=jax.tree.map(lambda x: x[(turns[:, None] * width + parents).ravel()], cache),
                open_replies=replies,
                open_scores=jnp.where(ended, -jnp.inf, scores),
                best_reply=jnp.where(better[:, None], replies[turns, final.argmax(axis=1)], beams.best_reply),
                best_score=jnp.maximum(final.max(axis=1), beams.best_score),
            )

        empty = jnp.full((batch, width, self.length), self.eos)
        scores = jnp.full((batch, width), -jnp.inf).at[:, 0].set(0.0)
        start = _Beams(jnp.array(0), cache, empty, scores, empty[:, 0], jnp.full(batch, -jnp.inf))
        return jax.lax.while_loop(unsettled, extend, start).best_reply
