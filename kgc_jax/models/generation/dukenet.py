"""DukeNet: track the sentence that the last reply used, shift to the next one, write the reply.

Meng, Ren, Chen, Sun, Ren, Tu and de Rijke, "DukeNet: A Dual Knowledge Interaction Network for
Knowledge-Grounded Conversation", SIGIR 2020. Equation numbers are the paper's.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from kgc_jax.config.generation_models import DukeNetConfig
from kgc_jax.layers.bert import Bert
from kgc_jax.layers.copy import CopyHead
from kgc_jax.layers.decoder import Sources, TransformerDecoder
from kgc_jax.layers.scorer import PoolScorer, pick
from kgc_jax.models.generation.generator import Generator
from kgc_jax.models.generation.inputs import Batch, Choice, Context, LogProbs, Memories, Reads, Terms


class DukeNet(Generator):
    config: DukeNetConfig

    @property
    def reads(self) -> Reads:
        return Reads(Context, "pretrained", "query", "gold", labels=True)

    def setup(self) -> None:
        similarity, width = self.config.similarity_start, self.bert.hidden_size
        self.encoder = Bert(self.bert, self.dropout, self.dtype, self.remat)
        self.prior_tracker = PoolScorer(similar_to=1 if similarity else None)
        self.posterior_tracker = PoolScorer(similar_to=1 if similarity else None)
        self.shifter = PoolScorer(similar_to=0 if similarity else None)
        head = CopyHead(self.dropout, self.dtype, width, memories=2)
        self.decoder = TransformerDecoder(self.config, width, 2, head, self.dropout, self.dtype)

    def prior(self, context: Context) -> LogProbs:
        """Which sentence of K' the last reply used (Eq. 3)."""
        return self.prior_tracker([context.previous_query, context.previous_response], context.previous_pool)

    def track(self, context: Context) -> LogProbs | None:
        """By the tracker that serves at test time. The posterior then lacks the shifted sentence."""
        if self.config.tracker == "posterior":
            return self._posterior(context, jnp.zeros_like(context.query))
        return self.prior(context) if self.config.tracker == "prior" else None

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
        return Choice.of(self.shift(context, None if tracked is None else tracked.argmax(axis=-1)), tracked)

    def sources(self, memories: Memories) -> Sources:
        return self.decoder.read([memories.query, memories.knowledge])

    def terms(self, batch: Batch) -> Terms:
        """The warm-up's (Eq. 11-12)."""
        labels, terms = batch.labels, self.likelihoods(batch)
        if self.config.tracker == "prior":
            terms["prior"] = -labels.has_tracked.mean(pick(self.prior(batch.context), labels.tracked))
        return terms

    def likelihoods(self, batch: Batch) -> Terms:
        """The terms that both phases have."""
        context, labels, terms, tracked = batch.context, batch.labels, {}, None
        if (guess := self.track(context)) is not None:
            terms["posterior"] = -labels.has_both.mean(pick(self.posterior(context, labels.shifted), labels.tracked))
            # After an unlabelled turn the shifter goes by the tracker's choice, as it does at test time.
            tracked = jnp.where(labels.has_tracked.mask, labels.tracked, guess.argmax(axis=-1))
        terms["shifter"] = -labels.has_shifted.mean(pick(self.shift(context, tracked), labels.shifted))
        return terms | self.generation(batch, batch.memories)
