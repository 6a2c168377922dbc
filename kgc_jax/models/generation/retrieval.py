"""Yardsticks that need no training. Each replies with the sentence that best matches the query."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from kgc_jax.data.matching import KINDS, rarities
from kgc_jax.data.table import TurnTable
from kgc_jax.layers.bert import Bert
from kgc_jax.layers.linear import einsum
from kgc_jax.layers.scorer import unit
from kgc_jax.models.generation.generator import Generator
from kgc_jax.models.generation.inputs import Choice, Matches, Reads


class _Retriever(Generator):
    @property
    def history(self) -> int:
        return 0

    def match(self, context: Matches) -> Float[Array, "batch pool"]:
        raise NotImplementedError

    def choose(self, context: Matches) -> Choice:
        """The no-knowledge candidate only where there is no other."""
        scores = jnp.where(context.no_knowledge, -2.0, self.match(context))
        return Choice(jnp.where(context.conversation.in_pool[:, -1], scores, -jnp.inf).argmax(axis=-1))


class BM25(_Retriever):
    @property
    def reads(self) -> Reads:
        return Reads(Matches, None, None)

    def setup(self) -> None:
        self.param("rarity", nn.initializers.ones, (self.bert.vocab_size,))  # The host weights overlaps with it.

    @nn.nowrap
    def counted_params(self, train: TurnTable) -> dict[str, Any]:
        return {"rarity": rarities(train.texts, self.bert.vocab_size)}

    def match(self, context: Matches) -> Float[Array, "batch pool"]:
        return context.overlaps[..., 0, KINDS.index("bm25")]


class Cosine(_Retriever):
    @property
    def reads(self) -> Reads:
        return Reads(Matches, "pretrained", None)

    def setup(self) -> None:
        self.encoder = Bert(self.bert, self.dropout, self.dtype)

    def match(self, context: Matches) -> Float[Array, "batch pool"]:
        talk = context.conversation
        return einsum("bd,bpd->bp", unit(talk.queries[:, -1]), unit(talk.sentences), jnp.float32)
