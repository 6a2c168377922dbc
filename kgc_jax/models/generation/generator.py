"""What every model that chooses a sentence or writes a reply has in common."""

from typing import Any, ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from kgc_jax.data.packing import Packed
from kgc_jax.data.table import TurnTable
from kgc_jax.data.tokenizer import SpecialIds
from kgc_jax.layers.bert import BertConfig
from kgc_jax.layers.heads import Distribution, Tokens
from kgc_jax.layers.ragged import Ragged
from kgc_jax.models.generation.inputs import Batch, Choice, Memories, Reads, Targets, Terms

Loss = tuple[Float[Array, ""], Terms]
"""What to minimise, and its parts for the log."""


def total(terms: Terms) -> Loss:
    return sum(terms.values(), jnp.zeros(())), terms


class Generator(nn.Module):
    """A model sets `encoder` and `decoder` up, says what it `reads`, and overrides what it does otherwise.

    `dropout` is a field of its own, so that `clone(dropout=0)` is the model for inference.
    """

    config: Any
    bert: BertConfig
    special: SpecialIds | None = None
    dropout: float = 0.0
    dtype: DTypeLike = jnp.float32
    remat: bool = False

    respells: ClassVar[bool] = False  # Its replies take their case, accents and spacing from the chosen sentence.

    @property
    def reads(self) -> Reads:
        raise NotImplementedError

    @property
    def history(self) -> int:
        """How many earlier turns it sees."""
        return getattr(self.config, "history", 1)

    def encode(self, texts: Packed) -> tuple[Float[Array, "tokens width"], Float[Array, "slots width"]]:
        """The token states and the vector of each text."""
        return self.encoder(texts)

    def choose(self, context: Any) -> Choice:
        raise NotImplementedError

    def sources(self, memories: Memories) -> Any:
        """All that the decoder derives from the memories alone."""
        return self.decoder.read([memories.query])

    def embed(self, ids: Int[Array, " tokens"], positions: Int[Array, " tokens"]) -> Tokens:
        return Tokens(ids, self.encoder.embeddings(ids, positions), self.encoder.embeddings.word.embedding)

    def terms(self, batch: Batch) -> Terms:
        """The loss is their sum."""
        return self.generation(batch, batch.memories)

    @nn.nowrap
    def stages(self) -> dict[int, str]:
        """The method that gives the terms, by the epoch from which it does."""
        return {1: "terms"}

    @nn.nowrap
    def counted_params(self, train: TurnTable) -> dict[str, Any]:
        """Parameters that are not learnt, but are counted in the training data."""
        return {}

    def generation(self, batch: Batch, memories: Memories) -> Terms:
        return {"generation": -batch.labels.tokens.mean(self.score(memories, batch.targets))}

    def score(self, memories: Memories, targets: Targets) -> Float[Array, " tokens"]:
        """The log-probability of each target token; 0 for padding."""
        return jnp.where(targets.mask, self.teacher_force(memories, targets).log_prob(targets.outputs), 0.0)

    def teacher_force(self, memories: Memories, targets: Targets) -> Distribution:
        tokens = self.embed(targets.inputs, targets.layout.column)
        return self.decoder(tokens, targets.layout, self.sources(memories), None, 0)[0]

    def start_reply(self, memories: Memories, length: int) -> tuple[Any, Any]:
        sources = self.sources(memories)
        return sources, self.decoder.empty_cache(sources, length)

    def next_token(
        self, sources: Any, cache: Any, last: Int[Array, " batch"], position: Int[Array, ""]
    ) -> tuple[Float[Array, "batch vocabulary"], Any]:
        tokens = self.embed(last, jnp.full_like(last, position))
        distribution, cache = self.decoder(tokens, Ragged.one_per_turn(len(last)), sources, cache, position)
        return distribution.log_probs(), cache
