"""DQMemNN (Wu, Madotto, Winata and Fung, 2018): a memory network in which an LSTM gives each cell its own query.

It has no match features and no delexicalisation.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from kgc_jax.config.selection import DQMemNNConfig
from kgc_jax.data.vocabulary import PADDING
from kgc_jax.layers.elementwise import dropout
from kgc_jax.layers.entity_memory import SMALL_NORMAL
from kgc_jax.layers.linear import einsum, mask_scores
from kgc_jax.layers.recurrent import LSTM
from kgc_jax.models.selection.inputs import SOURCES, Network, Talk


class DQMemNN(Network):
    """Each earlier line i is a cell, with a vector m_i in each of K + 1 tables. From q_i = u, the query, hop k is

        p = softmax_i(q_i . m_i^k)      r = LSTM(m^k)      u += sum_i p_i m_i^(k+1) + r_last      q_i = u + r_i

    Positions count from the dialogue's start, so one pass of the LSTM serves every turn.
    """

    config: DQMemNNConfig
    words: int
    candidates: Int[np.ndarray, "candidates length"]
    dropout: float = 0.0
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, talk: Talk) -> Float[Array, "batch turns candidates"]:
        u, cells = self._embed(talk)
        hops, batch, count, width = cells[:-1].shape
        recalled = LSTM(width, self.dtype, name="lstm")(cells[:-1].reshape(-1, count, width)).reshape(cells[:-1].shape)
        visible = jnp.arange(count) <= talk.before_query[..., None]
        for hop in range(hops):
            scores = einsum("btd,bnd->btn", u, cells[hop], self.dtype)
            if hop:
                scores += (recalled[hop - 1] * cells[hop]).sum(axis=-1)[:, None]
            u += einsum("btn,bnd->btd", jax.nn.softmax(mask_scores(scores, visible)), cells[hop + 1], self.dtype)
            u += recalled[hop][jnp.arange(batch)[:, None], talk.before_query]

        candidate, place = np.nonzero(self.candidates != PADDING)
        words = self._table("candidate_words", self.words, width)(self.candidates[candidate, place])
        replies = jax.ops.segment_sum(words, candidate, len(self.candidates), indices_are_sorted=True)
        return einsum("btd,cd->btc", dropout(u, self.dropout), replies, self.dtype)

    def _embed(self, talk: Talk) -> tuple[Float[Array, "batch turns width"], Float[Array, "tables batch cells width"]]:
        """The queries, and the cells after an empty first one. Late cells share the last position."""
        config = self.config
        width = (config.hops + 1) * config.width
        words = self._table("words", self.words, width)
        speakers = self._table("speakers", len(SOURCES), width).embedding
        sums = [lines.sums(words(lines.words)) for lines in (getattr(talk, source) for source in SOURCES)]
        cells = talk.interleave(*(own + speaker for own, speaker in zip(sums, speakers, strict=True)))
        cells = jnp.pad(cells, [(0, 0), (1, 0), (0, 0)])
        places = jnp.minimum(jnp.arange(cells.shape[1]), config.positions - 1)
        cells += self._table("positions", config.positions, width)(places)
        by_table = jnp.moveaxis(cells.reshape(*cells.shape[:2], -1, config.width), 2, 0)
        return sums[0][..., : config.width], by_table

    def _table(self, name: str, rows: int, width: int) -> nn.Embed:
        return nn.Embed(rows, width, embedding_init=SMALL_NORMAL, name=name)
