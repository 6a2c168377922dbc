"""From a decoder's states to the next token."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from kgc_jax.data.packing import AnyArray
from kgc_jax.layers.elementwise import dropout
from kgc_jax.layers.linear import linear, matmul
from kgc_jax.layers.ragged import Ragged


class Memory(NamedTuple):
    """A text that a decoder reads. Its states are None if the model is to encode it itself."""

    states: Float[AnyArray, "batch source width"]
    ids: Int[AnyArray, "batch source"]
    mask: Bool[AnyArray, "batch source"]


class Tokens(NamedTuple):
    """A decoder's input."""

    ids: Int[Array, " tokens"]
    vectors: Float[Array, "tokens width"]
    table: Float[Array, "vocabulary width"]
    shortlist: Int[Array, " shortlist"] | None = None


class Steps(NamedTuple):
    """What a decoder has made of its input."""

    tokens: Tokens
    states: Float[Array, "tokens width"]
    layout: Ragged
    written: Int[Array, "batch length"]  # The inputs of the whole reply; only those up to a token's own may be read.
    start: Int[Array, ""] | int
    decoding: bool  # And not teacher forcing.


class Distribution(Protocol):
    def log_prob(self, ids: Int[Array, " tokens"]) -> Float[Array, " tokens"]: ...

    def log_probs(self) -> Float[Array, "tokens vocabulary"]: ...


def _log_prob_and_residuals(logits: Array, ids: Array) -> tuple[Array, tuple[Array, Array, Array]]:
    normaliser = jax.nn.logsumexp(logits, axis=-1, keepdims=True)
    return (jnp.take_along_axis(logits, ids[:, None], axis=-1) - normaliser)[:, 0], (logits, normaliser, ids)


def _log_prob_gradient(residuals: tuple[Array, Array, Array], gradient: Array) -> tuple[Array, None]:
    """In one pass over the logits, where JAX's own would make several."""
    logits, normaliser, ids = residuals
    return gradient[:, None] * ((jnp.arange(logits.shape[-1]) == ids[:, None]) - jnp.exp(logits - normaliser)), None


_log_prob = jax.custom_vjp(lambda logits, ids: _log_prob_and_residuals(logits, ids)[0])
_log_prob.defvjp(_log_prob_and_residuals, _log_prob_gradient)


class Softmax(NamedTuple):
    logits: Float[Array, "tokens vocabulary"]

    def log_prob(self, ids: Int[Array, " tokens"]) -> Float[Array, " tokens"]:
        return _log_prob(self.logits, ids)

    def log_probs(self) -> Float[Array, "tokens vocabulary"]:
        return jax.nn.log_softmax(self.logits)


class Head(nn.Module):
    """Calling it on steps, memories and what `read` gave for them yields a `Distribution`."""

    dropout: float
    dtype: DTypeLike

    def read(self, memories: Sequence[Memory]) -> list[Array]:
        return []


class TiedHead(Head):
    """The embedding table is the output matrix too."""

    @nn.compact
    def __call__(self, steps: Steps, memories: Sequence[Memory], keys: Sequence[Array]) -> Distribution:
        return Softmax(matmul(nn.LayerNorm(1e-5, name="norm")(steps.states), steps.tokens.table.T, self.dtype))


class VocabularyHead(Head):
    """An output matrix of its own, over the state and the last token (DukeNet, Eq. 7)."""

    width: int

    @nn.compact
    def __call__(self, steps: Steps, memories: Sequence[Memory], keys: Sequence[Array]) -> Distribution:
        return Softmax(self._generate(steps)[1])

    def _generate(self, steps: Steps) -> tuple[Float[Array, "tokens width"], Float[Array, "tokens vocabulary"]]:
        output = nn.LayerNorm(1e-5, name="norm")(steps.states)
        hidden = linear(self.width, self.dtype, "hidden")(jnp.concatenate([steps.tokens.vectors, output], axis=-1))
        vocabulary = linear(len(steps.tokens.table), self.dtype, "vocabulary", use_bias=False)
        return output, vocabulary(dropout(hidden, self.dropout))
