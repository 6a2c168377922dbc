"""A reconstruction of HHCN (Liang and Yang, 2018) from its abstract.

It is a Hybrid Code Network (Williams, Asadi and Zweig, 2017) that reads words and their characters with
LSTMs, and that learns which actions are allowed where the original has hand-written rules.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from kgc_jax.config.selection import HHCNConfig
from kgc_jax.data.packing import AnyArray
from kgc_jax.data.vocabulary import PADDING
from kgc_jax.layers.elementwise import dropout
from kgc_jax.layers.entity_memory import SMALL_NORMAL
from kgc_jax.layers.linear import linear
from kgc_jax.layers.recurrent import LSTM, BiLSTMSummary
from kgc_jax.models.selection.inputs import Network


class Observations(NamedTuple):
    """A batch's distinct words, its distinct utterances, and its turns, each pointing at the one before."""

    words: Int[AnyArray, " words"]  # The first is padding.
    spellings: Int[AnyArray, "words characters"]
    utterances: Int[AnyArray, "utterances length"]
    queries: Int[AnyArray, "batch turns"]
    previous_actions: Int[AnyArray, "batch turns"]  # Negative where there is none.
    flags: Bool[AnyArray, "batch turns flags"]


class HHCN(Network):
    """Scores whose softmax is that of the dialogue LSTM's output, times a sigmoid mask computed from the flags."""

    config: HHCNConfig
    words: int
    characters: int
    actions: int
    dropout: float = 0.0
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, seen: Observations) -> Float[Array, "batch turns actions"]:
        config, flags = self.config, seen.flags.astype(jnp.float32)
        letters = nn.Embed(self.characters, config.character_width, name="characters")(seen.spellings)
        spelt = self._summary("character_lstm", config.character_width, letters, seen.spellings)
        words = nn.Embed(self.words, config.width, embedding_init=SMALL_NORMAL, name="words")(seen.words)
        words = jnp.concatenate([words, spelt], axis=-1)[seen.utterances]
        utterances = self._summary("word_lstm", config.utterance_width, words, seen.utterances)

        rows = jnp.arange(len(seen.utterances))[:, None]
        bags = jnp.zeros((len(rows), self.words)).at[rows, seen.words[seen.utterances]].set(1.0).at[:, PADDING].set(0.0)
        said = dropout(jnp.concatenate([utterances, bags], axis=-1)[seen.queries], self.dropout)
        inputs = jnp.concatenate([said, jax.nn.one_hot(seen.previous_actions, self.actions), flags], axis=-1)
        states = dropout(LSTM(config.dialogue_width, self.dtype, name="dialogue_lstm")(inputs), self.dropout)
        mask = linear(self.actions, self.dtype, "mask")(flags)
        return linear(self.actions, self.dtype, "actions")(states) + jax.nn.log_sigmoid(mask)

    def _summary(self, name: str, width: int, vectors: Array, ids: Array) -> Float[Array, "rows both"]:
        return BiLSTMSummary(width, self.dtype, name=name)(vectors, (ids != PADDING).sum(axis=-1))
