"""Greedy decoding, nucleus sampling and beam search. Each stops as soon as every reply is settled."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from kgc_jax.config.generation import DecodeConfig
from kgc_jax.decoding.filters import LogProbs, block_repeats, nucleus
from kgc_jax.layers.elementwise import argmax

Position = Int[Array, ""]
Replies = Int[Array, "batch length"]

Step = Callable[[Any, Any, Int[Array, " rows"], Position], tuple[LogProbs, Any]]
"""From the sources, a cache, the last tokens and their position to the next ones' log-probabilities and a new cache."""

_FEWEST_NARROWED_ROWS = 16


class _Paths(NamedTuple):
    replies: Replies
    unsettled: Bool[Array, " batch"]
    cache: Any
    keys: PRNGKeyArray


class _Beams(NamedTuple):
    replies: Replies  # The best that have ended.
    unsettled: Bool[Array, " batch"]
    cache: Any
    scores: Float[Array, " batch"]
    open_replies: Int[Array, "batch beams length"]
    open_scores: Float[Array, "batch beams"]


@dataclass(frozen=True)
class Search:
    """Writes replies of at most `length` tokens, padded with `eos`.

    With `narrowing`, once two thirds of a batch are settled, the rest go on alone. Each size is a loop to compile.
    """

    config: DecodeConfig
    bos: int
    eos: int
    length: int
    narrowing: bool = False

    def __call__(self, step: Step, sources: Any, cache: Any, keys: PRNGKeyArray) -> Replies:
        """Every array in `sources` and `cache` has a row for each turn, as `keys` has."""
        batch, width = len(keys), self.config.beam_size
        sources, cache = jax.tree.map(lambda x: jnp.repeat(x, width, axis=0), (sources, cache))
        start = jnp.full((batch, self.length), self.eos), jnp.ones(batch, bool), cache
        if width == 1:
            return self._finish(functools.partial(self._extend_paths, step), sources, _Paths(*start, keys), 0)
        scores, empty = jnp.full((batch, width), -jnp.inf), jnp.full((batch, width, self.length), self.eos)
        beams = _Beams(*start, scores[:, 0], empty, scores.at[:, 0].set(0.0))
        return self._finish(functools.partial(self._extend_beams, step), sources, beams, 0)

    def _finish(self, extend: Callable[..., Any], sources: Any, state: Any, position: Position | int) -> Replies:
        batch = len(state.replies)
        few = batch // 3 if self.narrowing and batch * self.config.beam_size >= _FEWEST_NARROWED_ROWS else 0
        sources = jax.lax.optimization_barrier(sources)  # Or XLA would redo their transposes at every step.
        state, position = jax.lax.while_loop(
            lambda now: (now[0].unsettled.sum() > few) & (now[1] < self.length),
            lambda now: (extend(sources, *now), now[1] + 1),
            (state, position),
        )
        if not few:
            return state.replies
        turns = jnp.argsort(~state.unsettled)[:few]

        def narrowed(x: Array) -> Array:
            return x.reshape(batch, -1, *x.shape[1:])[turns].reshape(-1, *x.shape[1:])

        sources, rest = jax.tree.map(narrowed, (sources, state))
        return state.replies.at[turns].set(self._finish(extend, sources, rest, position))

    def _next(self, step: Step, sources: Any, cache: Any, replies: Replies, position: Position) -> tuple[LogProbs, Any]:
        log_probs, cache = step(sources, cache, jnp.where(position == 0, self.bos, replies[:, position - 1]), position)
        return block_repeats(log_probs, replies, position, self.config.block_ngrams), cache

    def _extend_paths(self, step: Step, sources: Any, paths: _Paths, position: Position) -> _Paths:
        def noise(key: PRNGKeyArray) -> Array:
            return jax.random.gumbel(jax.random.fold_in(key, position), scores.shape[1:])

        scores, cache = self._next(step, sources, paths.cache, paths.replies, position)
        if self.config.top_p:  # The largest score, after Gumbel noise, is a sample.
            scores = nucleus(scores / self.config.temperature, self.config.top_p) + jax.vmap(noise)(paths.keys)
        tokens = jnp.where(paths.unsettled, argmax(scores), self.eos)
        return _Paths(paths.replies.at[:, position].set(tokens), tokens != self.eos, cache, paths.keys)

    def _extend_beams(self, step: Step, sources: Any, beams: _Beams, position: Position) -> _Beams:
        """A reply's score is its log-probability / length ** length_penalty.

        At each step the `beam_size` likeliest extensions survive, and those that end leave the beam.
        A turn is settled once no open reply could beat its best ended one.
        """

        def penalty(length: Array | int) -> Array:
            return jnp.float32(length) ** self.config.length_penalty

        (batch, width), rows = beams.open_scores.shape, beams.open_replies.reshape(-1, self.length)
        log_probs, cache = self._next(step, sources, beams.cache, rows, position)
        totals, turns = beams.open_scores.reshape(-1, 1) + log_probs, jnp.arange(batch)
        scores, chosen = jax.lax.top_k(totals.reshape(batch, -1), width)
        parents, tokens = jnp.divmod(chosen, log_probs.shape[-1])
        replies = beams.open_replies[turns[:, None], parents].at[:, :, position].set(tokens)
        ended = (tokens == self.eos) | (position == self.length - 1)
        final = jnp.where(ended, scores / penalty(position + 1), -jnp.inf)
        best, still_open = jnp.maximum(final.max(axis=1), beams.scores), jnp.where(ended, -jnp.inf, scores)
        return _Beams(
            replies=jnp.where((best > beams.scores)[:, None], replies[turns, final.argmax(axis=1)], beams.replies),
            unsettled=still_open.max(axis=1) / penalty(self.length) > best,
            cache=jax.tree.map(lambda x: x[(turns[:, None] * width + parents).ravel()], cache),
            scores=best,
            open_replies=replies,
            open_scores=still_open,
        )
