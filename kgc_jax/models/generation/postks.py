"""PostKS: a prior over the pool learns from a posterior that has seen the response. It needs no labels.

Lian et al., "Learning to Select Knowledge for Response Generation in Dialog Systems", IJCAI 2019.
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from kgc_jax.config.generation_models import PostKSConfig
from kgc_jax.data.packing import Packed
from kgc_jax.layers.bert import Bert, pooled
from kgc_jax.layers.gru import GRUDecoder, GRUEncoder, GRUSources, ends
from kgc_jax.layers.heads import Memory, Tokens
from kgc_jax.layers.linear import linear
from kgc_jax.layers.scorer import Pool, divergence, projection
from kgc_jax.models.generation.inputs import Batch, Choice, Joined, LogProbs, Memories, Reads, Terms
from kgc_jax.models.generation.seq2seq import Seq2Seq

_TEMPERATURE = 0.8

Vector = Float[Array, "batch width"]


class PostKS(Seq2Seq):
    """One GRU reads the dialogue, and another the sentences and the response."""

    config: PostKSConfig

    @property
    def reads(self) -> Reads:
        return Reads(Joined, "own", "joined ids", response=True)

    def setup(self) -> None:
        super().setup()
        self.encoder: Any = GRUEncoder(self.config.width, self.dtype)
        self._set_up_heads(self.config.width, similar_to=None)

    def _set_up_heads(self, width: int, similar_to: int | None) -> None:
        self.posterior_query = projection(width, similar_to)
        self.bag_hidden, self.bag_words = linear(width, self.dtype), linear(self.bert.vocab_size, self.dtype)

    def encode(self, texts: Packed) -> tuple[Float[Array, "tokens width"], Float[Array, "slots width"]]:
        states = self.encoder(self.words(texts.ids), texts.segments).reshape(-1, self.config.width)
        return states, ends(states, texts.starts, texts.lengths)

    def prior(self, dialogue: Vector, pool: Pool) -> LogProbs:
        return pool.log_probs(dialogue)

    def posterior(self, dialogue: Vector, response: Vector, pool: Pool) -> LogProbs:
        return pool.log_probs(self.posterior_query(jnp.concatenate([dialogue, response], axis=-1)))

    def choose(self, context: Joined) -> Choice:
        choice = Choice.of(self.prior(self._vector(context.dialogue), context.pool))
        return choice._replace(vector=context.pool.take(choice.shifted))

    def sources(self, memories: Memories) -> GRUSources:
        return self.decoder.read(*self.understand(memories.query), memories.vector)

    @nn.nowrap
    def stages(self) -> dict[int, str]:
        return {1: "bag_terms", self.config.bow_epochs + 1: "terms"}

    def bag_terms(self, batch: Batch) -> Terms:
        return self._sample(batch, self._vector(batch.context.dialogue))[0]

    def terms(self, batch: Batch) -> Terms:
        dialogue = self._vector(batch.context.dialogue)
        terms, posterior, knowledge = self._sample(batch, dialogue)
        kl = divergence(jax.lax.stop_gradient(posterior), self.prior(dialogue, batch.context.pool))
        terms["kl"] = batch.labels.has_response.mean(kl)
        return terms | self.generation(batch, batch.memories._replace(vector=knowledge))

    def _sample(self, batch: Batch, dialogue: Vector) -> tuple[Terms, LogProbs, Vector]:
        """Draw a sentence from the posterior by straight-through Gumbel-softmax, and predict the response's words."""
        pool, labels, targets = batch.context.pool, batch.labels, batch.targets
        posterior = self.posterior(dialogue, labels.response, pool)
        noise = jax.vmap(lambda key: jax.random.gumbel(key, pool.mask.shape[1:]))(labels.keys())
        soft = jax.nn.softmax((posterior + noise) / _TEMPERATURE)
        weights = jax.nn.one_hot(soft.argmax(axis=-1), soft.shape[-1]) + soft - jax.lax.stop_gradient(soft)
        knowledge = (weights[..., None] * pool.vectors).sum(axis=1)
        words = jax.nn.log_softmax(self.bag_words(jnp.tanh(self.bag_hidden(knowledge))))
        return {"bow": -labels.words.mean(words[targets.layout.turn, targets.outputs])}, posterior, knowledge

    def _vector(self, dialogue: Any) -> Vector:
        return self.understand(dialogue)[1] if isinstance(dialogue, Memory) else dialogue


class PostKSBert(PostKS):
    """One BERT reads everything, and both scorers are projected, with one matrix on the sentences' side."""

    @property
    def reads(self) -> Reads:
        return Reads(Joined, "pretrained", "joined", response=True)

    def setup(self) -> None:
        width, first = self.bert.hidden_size, 0 if self.config.similarity_start else None
        self.encoder = Bert(self.bert, self.dropout, self.dtype, self.remat)
        self.decoder = GRUDecoder(width, self.dropout, self.dtype)
        self.prior_query, self.sentence = projection(width, first), projection(width, first, use_bias=False)
        self._set_up_heads(width, similar_to=1 if self.config.similarity_start else None)

    def encode(self, texts: Packed) -> tuple[Float[Array, "tokens width"], Float[Array, "slots width"]]:
        return self.encoder(texts)

    def embed(self, ids: Int[Array, " tokens"], positions: Int[Array, " tokens"]) -> Tokens:
        return Tokens(ids, self.encoder.embeddings.word(ids), self.encoder.embeddings.word.embedding)

    def understand(self, dialogue: Memory) -> tuple[Memory, Vector]:
        return dialogue, pooled(dialogue.states.sum(axis=1, where=dialogue.mask[..., None]), dialogue.mask.sum(axis=-1))

    def prior(self, dialogue: Vector, pool: Pool) -> LogProbs:
        return pool.log_probs(self.sentence(self.prior_query(dialogue)))

    def posterior(self, dialogue: Vector, response: Vector, pool: Pool) -> LogProbs:
        return pool.log_probs(self.sentence(self.posterior_query(jnp.concatenate([dialogue, response], axis=-1))))
