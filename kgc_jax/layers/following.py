"""An output layer that starts out reading its sentence aloud, and learns where to leave it."""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from kgc_jax.layers.elementwise import argmax
from kgc_jax.layers.heads import Head, Memory, Steps
from kgc_jax.layers.linear import linear, mask_scores, matmul

_KEY_WIDTH = 64
_DEPTH = 8
_START = {  # The score that each cue adds before training, for the query and for the sentence.
    "any": (0.0, 2.0),
    "follows 1": (2.0, 3.0),
    "follows 2": (1.0, 2.0),
    "is next": (0.0, 2.0),  # It follows the longest run of the last tokens.
    "skips 1": (0.0, 1.0),
    "resumes": (0.0, 1.0),
    "written": (-1.0, -0.5),
    "written after the same": (-2.0, -3.0),
}


class Outcomes(NamedTuple):
    """Probabilities of token ids, which may repeat. What is left is spread evenly over the vocabulary."""

    probs: Float[Array, "tokens outcomes"]
    ids: Int[Array, "tokens outcomes"]
    rest: Float[Array, " tokens"]
    vocabulary_size: int

    def log_prob(self, ids: Int[Array, " tokens"]) -> Float[Array, " tokens"]:
        return jnp.log(jnp.where(self.ids == ids[:, None], self.probs, 0).sum(-1) + self._floor)

    def log_probs(self) -> Float[Array, "tokens vocabulary"]:
        floor = jnp.repeat(self._floor[:, None], self.vocabulary_size, axis=1)
        return jnp.log(floor.at[jnp.arange(len(floor))[:, None], self.ids].add(self.probs))

    @property
    def _floor(self) -> Float[Array, " tokens"]:
        return self.rest / self.vocabulary_size + 1e-12


class FollowingHead(Head):
    """One softmax over the positions of the query and the sentence, a shortlist of common words, and all else.

    A position's score is attention plus cues from the reply so far, such as whether the tokens before it are the last
    ones written. The state decides how much each cue counts. A memory's first token is never copied.
    """

    bonus: float = 0.0  # Added, in decoding, to the score of going on through the sentence.

    def setup(self) -> None:
        self.keys = [linear(_KEY_WIDTH, self.dtype, use_bias=False) for _ in range(2)]

    def read(self, memories: Sequence[Memory]) -> list[Array]:
        return [key(memory.states) for key, memory in zip(self.keys, memories, strict=True)]

    @nn.compact
    def __call__(self, steps: Steps, memories: Sequence[Memory], keys: Sequence[Array]) -> Outcomes:
        tokens, layout, zeros = steps.tokens, steps.layout, nn.initializers.zeros
        assert tokens.shortlist is not None
        states, scores = nn.LayerNorm(1e-5, name="norm")(steps.states), []
        for number, (memory, own) in enumerate(zip(memories, keys, strict=True)):
            query = linear(_KEY_WIDTH, self.dtype, f"query_{number}", kernel_init=zeros)(states)
            attention = layout.flatten(matmul(layout.spread(query), own.mT, self.dtype)) * _KEY_WIDTH**-0.5
            gains = linear(len(_START), jnp.float32, f"cues_{number}", kernel_init=zeros)(states) / 4
            gains += jnp.array([start[number] for start in _START.values()])
            cues = _cues(steps, memory)
            score = attention + (gains[:, None] * cues).sum(axis=-1)
            if number and steps.decoding:
                score += self.bonus * cues[..., list(_START).index("is next")]
            scores.append(mask_scores(score, jnp.asarray(memory.mask).at[:, 0].set(False)[layout.turn]))

        words = tokens.table[tokens.shortlist]
        hidden = linear(words.shape[-1], self.dtype, "hidden")(states)
        logits = matmul(hidden, words.T, self.dtype) + self.param("word_bias", zeros, (len(words),))
        logits -= jnp.log(len(words)) / 2
        rest = linear(1, jnp.float32, "rest", kernel_init=zeros)(states) / 4
        probs = jax.nn.softmax(jnp.hstack([*scores, logits, rest]))
        ids = [*(memory.ids[layout.turn] for memory in memories), jnp.broadcast_to(tokens.shortlist, logits.shape)]
        return Outcomes(probs[:, :-1], jnp.hstack(ids), probs[:, -1], len(tokens.table))


def _cues(steps: Steps, memory: Memory) -> Array:
    """For each token and position of its memory, in the order of `_START`."""
    turn, column = steps.layout.turn, steps.layout.column + steps.start

    def shifted(x: Array, down: int, right: int) -> Array:
        return jnp.pad(x, [(0, 0), (down, 0), (right, 0)])[:, : x.shape[1], : x.shape[2]]

    def so_far(x: Array) -> Array:
        return jnp.where(x, jnp.arange(x.shape[1])[:, None], x.shape[1]).min(axis=1)[turn] <= column[:, None]

    same = steps.written[:, :, None] == memory.ids[:, None, :]
    runs = list(itertools.accumulate((shifted(same, back, back + 1) for back in range(_DEPTH)), jnp.logical_and))
    depth = functools.reduce(jnp.add, (run.astype(jnp.int8) for run in runs))[turn, column] * memory.mask[turn]
    written, repeats = so_far(same), so_far(same & shifted(same, 1, 1)) & (depth < 3)
    is_next = jax.nn.one_hot(argmax(2 * depth - repeats), depth.shape[-1], dtype=bool) & (depth > 0) & ~repeats
    cues = [depth > 0, depth > 1, is_next, shifted(same, 0, 2)[turn, column], so_far(runs[0]) & ~written]
    return jnp.stack([jnp.ones_like(written), *cues, written, repeats], axis=-1)
