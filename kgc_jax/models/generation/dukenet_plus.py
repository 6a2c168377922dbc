"""DukeNet+: track what every earlier reply used, score the pool by match features, and follow the chosen sentence."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from kgc_jax.config.generation_models import DukeNetPlusConfig
from kgc_jax.layers.bert import Bert
from kgc_jax.layers.decoder import Sources, TransformerDecoder
from kgc_jax.layers.elementwise import dropout, gelu
from kgc_jax.layers.following import FollowingHead
from kgc_jax.layers.heads import Memory, Tokens
from kgc_jax.layers.linear import linear, mask_scores
from kgc_jax.layers.scorer import pick, unit
from kgc_jax.models.generation.generator import Generator
from kgc_jax.models.generation.inputs import Batch, Choice, LogProbs, Matches, Memories, Reads, Terms
from kgc_jax.models.generation.match_features import Scores, features

_TRACKER_START = np.array([1.0, 0.5, 0.3, 0.0, 0.3, 0.0, 3.0], np.float32)
_SHIFTER_START = np.array([2.0, 1.0], np.float32)  # For the query's cosine and BM25.
_RANK = 16


class Tracker(nn.Module):
    """For each earlier turn, a softmax over its pool that is linear in the response's matches, the query's cosine and
    the no-knowledge flag."""

    @nn.compact
    def __call__(self, context: Matches, scores: Scores) -> Float[Array, "batch pool turns-1"]:
        weights = _TRACKER_START + self.param("weights", nn.initializers.zeros, _TRACKER_START.shape)
        logits = (scores.responses * weights[:-2]).sum(axis=-1) + weights[-2] * scores.queries[:, :, :-1, 0]
        logits += weights[-1] * context.no_knowledge[..., None]
        return jax.nn.log_softmax(mask_scores(logits, context.conversation.in_pool[:, :-1].mT), axis=1)


class Shifter(nn.Module):
    """A similarity, plus a linear term and a hidden layer that both start at zero. The hidden layer also gets a
    glimpse of the sentence's and the query's vectors."""

    width: int
    dropout: float

    @nn.compact
    def __call__(self, context: Matches, described: Float[Array, "batch pool features"]) -> LogProbs:
        talk, zeros = context.conversation, nn.initializers.zeros

        def glimpse(vectors: Array, name: str) -> Array:
            seen = dropout(4 * unit(vectors), 0.7 if self.dropout else 0.0)
            return linear(self.width, jnp.float32, f"{name}_up")(linear(_RANK, jnp.float32, name, False)(seen))

        hidden = linear(self.width, jnp.float32, "hidden")(described)
        hidden += glimpse(talk.sentences, "sentence") + glimpse(talk.queries[:, -1:], "query")
        inputs = jnp.concatenate([described, dropout(gelu(hidden), self.dropout)], axis=-1)
        learnt = linear(1, jnp.float32, "score", use_bias=False, kernel_init=zeros)(inputs)[..., 0]
        similarity = (described[..., : len(_SHIFTER_START)] * _SHIFTER_START).sum(axis=-1)
        return jax.nn.log_softmax(mask_scores(similarity + learnt, talk.in_pool[:, -1]))


class DukeNetPlus(Generator):
    config: DukeNetPlusConfig

    respells = True

    @property
    def reads(self) -> Reads:
        return Reads(Matches, "pretrained", "query", "gold", labels=True)

    def setup(self) -> None:
        config = self.config
        self.encoder = Bert(self.bert, self.dropout, self.dtype, self.remat)
        self.tracker, self.shifter = Tracker(), Shifter(config.scorer_width, self.dropout)
        self.shortlist = self.param("shortlist", lambda _: jnp.arange(min(config.shortlist, self.bert.vocab_size)))
        head = FollowingHead(self.dropout, self.dtype, config.copy_bonus)
        self.decoder = TransformerDecoder(config, self.bert.hidden_size, 2, head, self.dropout, self.dtype)

    @nn.nowrap
    def counted_params(self, counts: Int[np.ndarray, " vocabulary"]) -> dict[str, Any]:
        return {"shortlist": np.argsort(-counts, kind="stable")[: self.config.shortlist].astype(np.int32)}

    def select(self, context: Matches) -> tuple[LogProbs, LogProbs]:
        """Which sentence to use now, and which the last reply used."""
        scores = Scores.of(context, self.config.overlap)
        tracked = self.tracker(context, scores)
        described = features(context, scores, jax.lax.stop_gradient(jnp.exp(tracked)))
        return self.shifter(context, described), tracked[..., -1]

    def choose(self, context: Matches) -> Choice:
        choice = Choice.of(*self.select(context))
        return choice._replace(vector=~pick(context.no_knowledge, choice.shifted))

    def embed(self, ids: Int[Array, " tokens"], positions: Int[Array, " tokens"]) -> Tokens:
        return super().embed(ids, positions)._replace(shortlist=self.shortlist)

    def sources(self, memories: Memories) -> Sources:
        """A sentence's frame becomes a reply's, so to copy its end is to stop. Of no knowledge only the start shows."""
        assert self.special and memories.knowledge and memories.vector is not None
        (states, ids, mask), special = memories.knowledge, self.special
        ids = jnp.where(ids == special.sep, special.eos, ids).at[:, 0].set(special.bos)
        mask &= memories.vector[:, None] | (jnp.arange(mask.shape[1]) == 0)
        query = memories.query._replace(mask=memories.query.mask & (memories.query.ids != special.sep))
        return self.decoder.read([query, Memory(states, ids, mask)])

    def selection_terms(self, batch: Batch) -> Terms:
        """Minus the logarithm of the summed probability of the gold sentences."""
        labels, (shifted, tracked) = batch.labels, self.select(batch.context)
        return {
            "shifter": -labels.has_shifted.mean(_any_of(shifted, labels.all_shifted)),
            "tracker": -labels.has_tracked.mean(_any_of(tracked, labels.all_tracked)),
        }

    def terms(self, batch: Batch) -> Terms:
        memories = batch.memories._replace(vector=~pick(batch.context.no_knowledge, batch.labels.shifted))
        return self.selection_terms(batch) | self.generation(batch, memories)


def _any_of(log_probs: LogProbs, right: Bool[Array, "batch pool"]) -> Float[Array, " batch"]:
    return jax.nn.logsumexp(jnp.where(right, log_probs, -1e4), axis=-1)
