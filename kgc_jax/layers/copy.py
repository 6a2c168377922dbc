"""An output layer that generates a token or copies it from a memory (DukeNet, Eq. 7-10)."""

from collections.abc import Sequence
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from kgc_jax.layers.heads import Memory, Softmax, Steps, VocabularyHead
from kgc_jax.layers.linear import linear, mask_scores, matmul
from kgc_jax.layers.ragged import Ragged

_FLOOR = 1e-8


class Mixture(NamedTuple):
    """P(w) = gate * softmax(logits)[w] + the copy weights of the positions that hold w."""

    gate: Float[Array, " tokens"]
    logits: Float[Array, "tokens vocabulary"]
    copy_weights: Float[Array, "tokens sources"]
    copy_ids: Int[Array, "tokens sources"]

    def log_prob(self, ids: Int[Array, " tokens"]) -> Float[Array, " tokens"]:
        """Of one token at each position, with no distribution over the vocabulary built for copying."""
        generated = jnp.exp(Softmax(self.logits).log_prob(ids))
        copied = jnp.where(self.copy_ids == ids[:, None], self.copy_weights, 0).sum(-1)
        return jnp.log(self.gate * generated + copied + _FLOOR)

    def log_probs(self) -> Float[Array, "tokens vocabulary"]:
        probs = self.gate[:, None] * jax.nn.softmax(self.logits)
        return jnp.log(probs.at[jnp.arange(len(probs))[:, None], self.copy_ids].add(self.copy_weights) + _FLOOR)


class Pointer(nn.Module):
    """Additive attention: softmax over real tokens of v . tanh(Linear(state) + W token)."""

    width: int
    dtype: DTypeLike

    def setup(self) -> None:
        self.query = linear(self.width, self.dtype)
        self.key = linear(self.width, self.dtype, use_bias=False)
        self.score = linear(1, jnp.float32, use_bias=False)

    def __call__(
        self, states: Float[Array, "tokens width"], layout: Ragged, memory: Memory, keys: Array
    ) -> tuple[Float[Array, "tokens source"], Float[Array, "tokens width"]]:
        scores = self.score(jnp.tanh(self.query(states)[:, None] + layout.per_token(keys)))[..., 0]
        weights = jax.nn.softmax(mask_scores(scores, memory.mask[layout.turn]))
        return weights, layout.flatten(matmul(layout.spread(weights), memory.states, self.dtype))


class CopyHead(VocabularyHead):
    memories: int

    def setup(self) -> None:
        self.pointers = [Pointer(self.width, self.dtype) for _ in range(self.memories)]

    def read(self, memories: Sequence[Memory]) -> list[Float[Array, "batch source width"]]:
        return [pointer.key(memory.states) for pointer, memory in zip(self.pointers, memories, strict=True)]

    @nn.compact
    def __call__(self, steps: Steps, memories: Sequence[Memory], keys: Sequence[Array]) -> Mixture:
        layout, (output, logits) = steps.layout, self._generate(steps)
        reads = [
            pointer(steps.states, layout, memory, key)
            for pointer, memory, key in zip(self.pointers, memories, keys, strict=True)
        ]
        summary = jnp.concatenate([output, *(context for _, context in reads)], axis=-1)
        gates = jax.nn.softmax(linear(1 + self.memories, jnp.float32, "gates")(summary))
        return Mixture(
            gate=gates[:, 0],
            logits=logits,
            copy_weights=jnp.hstack([gates[:, m, None] * weights for m, (weights, _) in enumerate(reads, 1)]),
            copy_ids=jnp.hstack([memory.ids for memory in memories])[layout.turn],
        )
