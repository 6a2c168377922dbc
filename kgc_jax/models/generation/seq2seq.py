"""Seq2Seq, a GRU encoder and decoder without knowledge; and MemNet, which adds one read of the pool.

Ghazvininejad et al., "A Knowledge-Grounded Neural Conversation Model", AAAI 2018.
"""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from kgc_jax.config.generation_models import Seq2SeqConfig
from kgc_jax.data.packing import Packed
from kgc_jax.layers.bert import sum_by_text
from kgc_jax.layers.gru import GRUDecoder, GRUEncoder, GRUSources, ends
from kgc_jax.layers.heads import Memory, Tokens
from kgc_jax.layers.scorer import Pool
from kgc_jax.models.generation.generator import Generator
from kgc_jax.models.generation.inputs import Batch, Choice, Joined, Memories, Reads, Terms


class Seq2Seq(Generator):
    config: Seq2SeqConfig

    @property
    def reads(self) -> Reads:
        return Reads(None, None, "joined ids")

    def setup(self) -> None:
        self.words = nn.Embed(self.bert.vocab_size, self.config.width)
        self.dialogue_encoder = GRUEncoder(self.config.width, self.dtype)
        self.decoder = GRUDecoder(self.config.width, self.dropout, self.dtype)

    def embed(self, ids: Int[Array, " tokens"], positions: Int[Array, " tokens"]) -> Tokens:
        return Tokens(ids, self.words(ids), self.words.embedding)

    def understand(self, dialogue: Memory) -> tuple[Memory, Float[Array, "batch width"]]:
        """The dialogue with its token states, and its vector."""
        states, (batch, length) = self.dialogue_encoder(self.words(dialogue.ids), dialogue.mask), dialogue.ids.shape
        vector = ends(states.reshape(batch * length, -1), length * jnp.arange(batch), dialogue.mask.sum(axis=-1))
        return dialogue._replace(states=states), vector

    def sources(self, memories: Memories) -> GRUSources:
        return self.decoder.read(*self.understand(memories.query))


class MemNet(Seq2Seq):
    """Keys and values are bags of a sentence's words. The decoder starts from u + sum softmax(u . key) value."""

    @property
    def reads(self) -> Reads:
        return Reads(Joined, "own", "joined ids")

    def setup(self) -> None:
        super().setup()
        self.encoder = nn.Embed(
            self.bert.vocab_size, 2 * self.config.width, embedding_init=nn.initializers.normal(0.02)
        )

    def encode(self, texts: Packed) -> tuple[Float[Array, "tokens both"], Float[Array, "slots both"]]:
        words = self.encoder(texts.ids)
        return words.reshape(-1, words.shape[-1]), sum_by_text(words, texts)

    def choose(self, context: Joined) -> Choice:
        return self._read(self.understand(context.dialogue)[1], context.pool)

    def sources(self, memories: Memories) -> GRUSources:
        dialogue, vector = self.understand(memories.query)
        return self.decoder.read(dialogue, vector + memories.vector)

    def terms(self, batch: Batch) -> Terms:
        return self.generation(batch, batch.memories._replace(vector=self.choose(batch.context).vector))

    def _read(self, query: Float[Array, "batch width"], pool: Pool) -> Choice:
        keys, values = jnp.split(pool.vectors, 2, axis=-1)
        log_probs = Pool(keys, pool.mask).log_probs(query)
        return Choice.of(log_probs)._replace(vector=(jnp.exp(log_probs)[..., None] * values).sum(axis=1))
