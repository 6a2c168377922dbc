"""DukeNet: track the sentence that the last reply used, shift to the next one, write the reply.

Meng, Ren, Chen, Sun, Ren, Tu and de Rijke, "DukeNet: A Dual Knowledge Interaction Network for
Knowledge-Grounded Conversation", SIGIR 2020. Equation numbers are the paper's.
"""

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from kgc_jax.config.generation import DukeNetConfig
from kgc_jax.data.packing import Packed
from kgc_jax.layers.bert import Bert, BertConfig
from kgc_jax.layers.copy import Memory
from kgc_jax.layers.decoder import Cache, CopyDecoder, Sources
from kgc_jax.layers.ragged import Ragged
from kgc_jax.layers.scorer import Pool, PoolScorer
from kgc_jax.models.generation.inputs import Choice, Context, Memories, Targets

LogProbs = Float[Array, "batch pool"]


class DukeNet(nn.Module):
    """`dropout` is a field of its own, so that `clone(dropout=0)` is the model for inference."""

    config: DukeNetConfig
    bert: BertConfig
    dropout: float = 0.0
    dtype: DTypeLike = jnp.float32
    remat: bool = False

    def setup(self) -> None:
        config, similarity = self.config, self.config.similarity_start
        self.encoder = Bert(self.bert, self.dropout, self.dtype, self.remat)
        self.prior_tracker = PoolScorer(similar_to=1 if similarity else None)
        self.posterior_tracker = PoolScorer(similar_to=1 if similarity else None)
        self.shifter = PoolScorer(similar_to=0 if similarity else None)
        self.decoder = CopyDecoder(
            width=self.bert.hidden_size,
            vocabulary_size=self.bert.vocab_size,
            depth=config.decoder_layers,
            heads=config.decoder_heads,
            feed_forward=config.decoder_feed_forward,
            memories=len(Memories._fields),
            dropout=self.dropout,
            dtype=self.dtype,
        )

    def encode(self, texts: Packed) -> tuple[Float[Array, "tokens width"], Float[Array, "slots width"]]:
        return self.encoder(texts)

    def prior(self, context: Context) -> LogProbs:
        """Which sentence of K' the last reply used (Eq. 3)."""
        return self.prior_tracker([context.previous_query, context.previous_response], context.previous_pool)

    def track(self, context: Context) -> Int[Array, " batch"] | None:
        """The choice of the tracker that serves at test time. The posterior then lacks the shifted sentence."""
        if self.config.tracker == "posterior":
            return self._posterior(context, jnp.zeros_like(context.query)).argmax(axis=-1)
        return self.prior(context).argmax(axis=-1) if self.config.tracker == "prior" else None

    def shift(self, context: Context, tracked: Int[Array, " batch"] | None) -> LogProbs:
        """Which sentence of K to use now (Eq. 4). Without tracking, it goes by the three utterances."""
        if tracked is None:
            return self.shifter([context.query, context.previous_query, context.previous_response], context.pool)
        return self.shifter([context.query, context.previous_pool.take(tracked)], context.pool)

    def posterior(self, context: Context, shifted: Int[Array, " batch"]) -> LogProbs:
        """Which sentence of K' the last reply used, given the one that came next (Eq. 5)."""
        return self._posterior(context, context.pool.take(shifted))

    def _posterior(self, context: Context, shifted: Float[Array, "batch width"]) -> LogProbs:
        states = [context.previous_query, context.previous_response, shifted]
        return self.posterior_tracker(states, context.previous_pool)

    def choose(self, context: Context) -> Choice:
        tracked = self.track(context)
        log_probs = self.shift(context, tracked)
        return Choice(tracked, log_probs.argmax(axis=-1), jnp.exp(log_probs.max(axis=-1)))

    def score(self, memories: Memories, targets: Targets) -> Float[Array, " tokens"]:
        """The log-probability of each target token; 0 for padding."""
        embedded = self.encoder.embeddings(targets.inputs, targets.layout.column)
        mixture, _ = self.decoder(embedded, targets.layout, self.decoder.read(memories))
        return jnp.where(targets.mask, mixture.log_prob(targets.outputs), 0.0)

    def start_reply(self, memories: Memories, length: int) -> tuple[Sources, Cache]:
        return self.decoder.read(memories), self.decoder.empty_cache(len(memories.query.ids), length)

    def next_token(
        self, sources: Sources, cache: Cache, last: Int[Array, " batch"], position: Int[Array, ""]
    ) -> tuple[Float[Array, "batch vocabulary"], Cache]:
        embedded = self.encoder.embeddings(last, jnp.full_like(last, position))
        mixture, cache = self.decoder(embedded, Ragged.one_per_turn(len(last)), sources, cache, position)
        return mixture.log_probs(), cache

    def __call__(self) -> None:
        """Touch every parameter, for `init`."""
        ids, mask = jnp.zeros((1, 1), jnp.int32), jnp.ones((1, 1), bool)
        vectors = jnp.zeros((1, 1, self.bert.hidden_size))
        self.encode(Packed(ids, ids, ids, ids[0], ids[0]))
        context = Context(vectors[0], vectors[0], vectors[0], Pool(vectors, mask), Pool(vectors, mask))
        if (choice := self.choose(context)).tracked is not None:
            self.posterior(context, choice.shifted)
        memory = Memory(vectors, ids, mask)
        self.score(Memories(memory, memory), Targets(ids[0], ids[0], mask[0], Ragged.one_per_turn(1)))
