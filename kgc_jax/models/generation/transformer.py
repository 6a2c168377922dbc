"""A Transformer without knowledge; and TMemNet, whose decoder also reads the sentence that it has chosen.

Dinan et al., "Wizard of Wikipedia: Knowledge-Powered Conversational Agents", ICLR 2019.
"""

import jax
import jax.numpy as jnp

from kgc_jax.config.generation_models import TMemNetConfig, TransformerConfig
from kgc_jax.layers.bert import Bert, BertConfig
from kgc_jax.layers.decoder import Sources, TransformerDecoder
from kgc_jax.layers.heads import Memory, TiedHead, VocabularyHead
from kgc_jax.layers.scorer import PoolScorer, pick
from kgc_jax.models.generation.generator import Generator
from kgc_jax.models.generation.inputs import Batch, Choice, Joined, LogProbs, Memories, Reads, Terms


class Transformer(Generator):
    """The encoder has the decoder's sizes, and one table serves both and the output."""

    config: TransformerConfig

    @property
    def reads(self) -> Reads:
        return Reads(None, "own", "joined")

    def setup(self) -> None:
        config, head = self.config, TiedHead(self.dropout, self.dtype)
        sizes = config.width, config.decoder_layers, config.decoder_heads, config.decoder_feed_forward
        architecture = BertConfig(self.bert.vocab_size, *sizes, layer_norm_eps=1e-5, hidden_act="relu")
        self.encoder = Bert(architecture, self.dropout, self.dtype, self.remat, sinusoidal=True)
        self.decoder = TransformerDecoder(config, config.width, 1, head, self.dropout, self.dtype, "relu")


class TMemNet(Transformer):
    """The selector has no weights of its own."""

    config: TMemNetConfig

    @property
    def reads(self) -> Reads:
        return Reads(Joined, "own", "joined", "gold", labels=True)

    def select(self, context: Joined) -> LogProbs:
        return context.pool.log_probs(context.dialogue)

    def choose(self, context: Joined) -> Choice:
        return Choice.of(self.select(context))

    def sources(self, memories: Memories) -> Sources:
        return self.decoder.read([one_memory(memories)])

    def terms(self, batch: Batch) -> Terms:
        selection = -batch.labels.has_shifted.mean(pick(self.select(batch.context), batch.labels.shifted))
        return {"selection": selection} | self.generation(batch, batch.memories)


class TMemNetBert(TMemNet):
    """Its scorer is projected, or it could learn nothing while BERT is frozen."""

    @property
    def reads(self) -> Reads:
        return super().reads._replace(encoder="pretrained")

    def setup(self) -> None:
        width = self.bert.hidden_size
        self.encoder = Bert(self.bert, self.dropout, self.dtype, self.remat)
        self.selector = PoolScorer(similar_to=0 if self.config.similarity_start else None)
        head = VocabularyHead(self.dropout, self.dtype, width)
        self.decoder = TransformerDecoder(self.config, width, 1, head, self.dropout, self.dtype)

    def select(self, context: Joined) -> LogProbs:
        return self.selector([context.dialogue], context.pool)


def one_memory(memories: Memories) -> Memory:
    """The sentence's tokens, and then the dialogue's."""
    return jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=1), memories.knowledge, memories.query)
