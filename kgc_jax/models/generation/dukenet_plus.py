"""DukeNet+: track what every earlier reply used, score the pool by match features, and follow the chosen sentence."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from kgc_jax.config.generation_models import DukeNetPlusConfig
from kgc_jax.data.matching import rarities, token_counts
from kgc_jax.data.table import TurnTable
from kgc_jax.layers.bert import Bert
from kgc_jax.layers.decoder import Sources, TransformerDecoder
from kgc_jax.layers.elementwise import dropout, gelu
from kgc_jax.layers.following import FollowingHead
from kgc_jax.layers.heads import Memory, Tokens
from kgc_jax.layers.linear import linear, mask_scores
from kgc_jax.layers.scorer import pick, unit
from kgc_jax.models.generation.generator import Generator
from kgc_jax.models.generation.inputs import Batch, Choice, LogProbs, Matches, Memories, Reads, Terms
from kgc_jax.models.generation.match_features import Scores, features, past_features

_TRACKER_START = (1.0, 0.5, 0.3, 0.0, 0.3, 1.0)  # For the response's matches and the no-knowledge flag.
_SHIFTER_START = (2.0, 1.0)  # For the query's cosine and BM25.
_TRACKER_WIDTH, _RANK, _GLIMPSE_DROPOUT = 16, 16, 0.5


class _Scorer(nn.Module):
    """A fixed weighting of the first features, plus a linear term and a hidden layer that both start at zero."""

    width: int
    start: tuple[float, ...]
    dropout: float

    @nn.compact
    def __call__(self, described: Float[Array, "*shape features"], glimpses: Array | float = 0.0) -> Array:
        hidden = dropout(gelu(linear(self.width, jnp.float32, "hidden")(described) + glimpses), self.dropout)
        weights = self.param("weights", nn.initializers.zeros, (described.shape[-1] + self.width,))
        direct, indirect = jnp.split(weights.at[: len(self.start)].add(jnp.array(self.start)), [described.shape[-1]])
        return (described * direct).sum(axis=-1) + (hidden * indirect).sum(axis=-1)


class Tracker(nn.Module):
    """For each earlier turn, a softmax over its pool."""

    dropout: float

    @nn.compact
    def __call__(self, context: Matches, scores: Scores) -> Float[Array, "batch pool turns-1"]:
        logits = _Scorer(_TRACKER_WIDTH, _TRACKER_START, self.dropout, name="scorer")(past_features(context, scores))
        return jax.nn.log_softmax(mask_scores(logits, context.conversation.in_pool[:, :-1].mT), axis=1)


class Shifter(nn.Module):
    """Its hidden layer also gets a glimpse of the sentence's and the query's vectors."""

    width: int
    dropout: float

    @nn.compact
    def __call__(self, context: Matches, described: Float[Array, "batch pool features"]) -> LogProbs:
        def glimpse(vectors: Array, name: str) -> Array:
            seen = dropout(4 * unit(vectors), _GLIMPSE_DROPOUT if self.dropout else 0.0)
            return linear(self.width, jnp.float32, f"{name}_up")(linear(_RANK, jnp.float32, name, False)(seen))

        talk = context.conversation
        glimpses = glimpse(talk.sentences, "sentence") + glimpse(talk.queries[:, -1:], "query")
        logits = _Scorer(self.width, _SHIFTER_START, self.dropout, name="scorer")(described, glimpses)
        return jax.nn.log_softmax(mask_scores(logits, talk.in_pool[:, -1]))


class DukeNetPlus(Generator):
    config: DukeNetPlusConfig

    respells = True

    @property
    def reads(self) -> Reads:
        return Reads(Matches, "pretrained", "query", "gold", labels=True)

    def setup(self) -> None:
        config = self.config
        self.encoder = Bert(self.bert, self.dropout, self.dtype, self.remat)
        self.tracker, self.shifter = Tracker(self.dropout), Shifter(config.scorer_width, self.dropout)
        self.shortlist = self.param("shortlist", lambda _: jnp.arange(min(config.shortlist, self.bert.vocab_size)))
        self.param("rarity", nn.initializers.ones, (self.bert.vocab_size,))  # The host weights overlaps with it.
        head = FollowingHead(self.dropout, self.dtype, config.copy_bonus)
        self.decoder = TransformerDecoder(config, self.bert.hidden_size, 2, head, self.dropout, self.dtype)

    @nn.nowrap
    def counted_params(self, train: TurnTable) -> dict[str, Any]:
        commonest = np.argsort(-token_counts(train.targets, self.bert.vocab_size), kind="stable").astype(np.int32)
        return {"shortlist": commonest[: self.config.shortlist], "rarity": rarities(train.texts, self.bert.vocab_size)}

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
        assert self.special is not None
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
