"""SKT: choosing knowledge as a sequence of latent variables, with two GRUs over the turns.

Kim, Ahn and Kim, "Sequential Latent Knowledge Selection for Knowledge-Grounded Dialogue", ICLR 2020.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from kgc_jax.config.generation_models import SKTConfig
from kgc_jax.layers.bert import Bert
from kgc_jax.layers.copy import CopyHead
from kgc_jax.layers.decoder import Sources, TransformerDecoder
from kgc_jax.layers.gru import GRUCell, State
from kgc_jax.layers.linear import linear
from kgc_jax.layers.scorer import SIMILARITY_GAIN, Pool, divergence, identity, pick
from kgc_jax.models.generation.generator import Generator
from kgc_jax.models.generation.inputs import Batch, Choice, Conversation, LogProbs, Memories, Reads, Terms
from kgc_jax.models.generation.transformer import one_memory

_WORD_SMOOTHING, _SENTENCE_SMOOTHING = 0.05, 0.1
_LARGEST_GAIN = 0.0625


class _Probe(nn.Module):
    """A matrix without bias, whose columns have length 1 times a learned gain."""

    width: int
    start: float | None  # The gain with which it starts as a copy of its first input.

    @nn.compact
    def __call__(self, *inputs: State) -> State:
        def small(key: PRNGKeyArray, shape: tuple[int, ...]) -> Array:
            return jax.random.uniform(key, shape, minval=-_LARGEST_GAIN, maxval=_LARGEST_GAIN)

        joined, start = jnp.concatenate(inputs, axis=-1), self.start
        kernel_init = identity(SIMILARITY_GAIN) if start else nn.initializers.xavier_uniform()
        kernel = self.param("kernel", kernel_init, (joined.shape[-1], self.width))
        gain = self.param("gain", nn.initializers.constant(start) if start else small, (self.width,))
        return jnp.matmul(joined, kernel, precision="highest") * gain / jnp.linalg.norm(kernel, axis=0)


class _History(NamedTuple):
    dialogue: State  # d_{t-1}
    knowledge: State  # s_{t-1}
    posterior: LogProbs  # q_{t-1}


class SKT(Generator):
    """The prior p_t reads [x_t; d_{t-1}; s_{t-1}] and the posterior q_t reads [d_t; s_{t-1}], where

        d_t = GRU([x_t; y_t], d_{t-1})      s_t = GRU(k_t, s_{t-1})

    k_t is drawn from q_t in training, and is its argmax at test time. Vectors are sum / sqrt(length).
    """

    config: SKTConfig

    @property
    def reads(self) -> Reads:
        return Reads(Conversation, "pretrained", "query", "pool", response=True, labels=True, whole_dialogues=True)

    def setup(self) -> None:
        width, similar = self.bert.hidden_size, self.config.similarity_start
        self.encoder = Bert(self.bert, self.dropout, self.dtype, self.remat)
        # As a similarity, d_t starts near y_t / 8, and the two scores near DukeNet's.
        self.dialogue_input = linear(3 * width, jnp.float32, kernel_init=_response_as_content if similar else None)
        self.history_input = linear(3 * width, jnp.float32)
        self.dialogue_gru, self.history_gru = GRUCell(), GRUCell()
        self.prior_probe = _Probe(width, SIMILARITY_GAIN**2 / width if similar else None)
        self.posterior_probe = _Probe(width, 8 * SIMILARITY_GAIN**2 / width if similar else None)
        head = CopyHead(self.dropout, self.dtype, width, memories=1)
        self.decoder = TransformerDecoder(self.config, width, 1, head, self.dropout, self.dtype)

    def choose(self, context: Conversation) -> Choice:
        history = self._follow(context, None)
        return Choice.of(self._prior(context, history), history.posterior)

    def sources(self, memories: Memories) -> Sources:
        return self.decoder.read([one_memory(memories)])

    def terms(self, batch: Batch) -> Terms:
        context, labels, targets, keys = batch.context, batch.labels, batch.targets, batch.labels.keys()
        history = self._follow(context, keys)
        _, posterior = self._posterior(context, -1, labels.response, history)
        drawn = _draw(posterior, keys, context.queries.shape[1])
        memories = batch.memories._replace(knowledge=jax.tree.map(lambda x: pick(x, drawn), batch.memories.knowledge))

        words = self.teacher_force(memories, targets).log_probs()
        losses = jnp.where(targets.mask, _smoothed_nll(words, targets.outputs, None, _WORD_SMOOTHING), 0)
        sums, lengths = (jax.ops.segment_sum(x, targets.layout.turn, len(drawn)) for x in (losses, targets.mask * 1.0))
        selection = _smoothed_nll(posterior, labels.shifted, context.in_pool[:, -1], _SENTENCE_SMOOTHING)
        by_turn = {
            "generation": sums / jnp.maximum(lengths, 1),
            "kl": divergence(posterior, self._prior(context, history)),
            "posterior": jnp.where(labels.has_shifted.mask, selection, 0),
        }
        return {name: (labels.weight * values).sum() for name, values in by_turn.items()}

    def _follow(self, context: Conversation, keys: PRNGKeyArray | None) -> _History:
        dialogue = knowledge = jnp.zeros_like(context.queries[:, 0])
        for turn in range(context.responses.shape[1]):
            history = _History(dialogue, knowledge, dialogue)
            updated, posterior = self._posterior(context, turn, context.responses[:, turn], history)
            used = posterior.argmax(axis=-1) if keys is None else _draw(posterior, keys, turn)
            remembered = self.history_gru(knowledge, self.history_input(self._pool(context, turn).take(used)))
            dialogue, knowledge = (context.present[:, turn, None] * state for state in (updated, remembered))
        return _History(dialogue, knowledge, posterior)

    def _prior(self, context: Conversation, history: _History) -> LogProbs:
        probe = self.prior_probe(self._scaled(context.queries[:, -1]), history.dialogue, history.knowledge)
        return self._pool(context, -1).log_probs(probe)

    def _posterior(
        self, context: Conversation, turn: int, response: Array, history: _History
    ) -> tuple[State, LogProbs]:
        said = jnp.concatenate([context.queries[:, turn], response], axis=-1)
        dialogue = self.dialogue_gru(history.dialogue, self.dialogue_input(self._scaled(said)))
        return dialogue, self._pool(context, turn).log_probs(self.posterior_probe(dialogue, history.knowledge))

    def _pool(self, context: Conversation, turn: int) -> Pool:
        return Pool(self._scaled(context.sentences), context.in_pool[:, turn])

    def _scaled(self, vectors: Array) -> Array:
        return vectors * self.bert.hidden_size**0.5


def _response_as_content(key: PRNGKeyArray, shape: tuple[int, int], dtype: jnp.dtype) -> Array:
    width = shape[0] // 2
    return jnp.zeros(shape, dtype).at[width:, 2 * width :].set(jnp.eye(width) / 4)


def _draw(log_probs: LogProbs, keys: PRNGKeyArray, turn: int) -> Int[Array, " batch"]:
    return jax.vmap(lambda key, own: jax.random.categorical(jax.random.fold_in(key, turn), own))(keys, log_probs)


def _smoothed_nll(
    log_probs: Float[Array, "rows classes"], gold: Int[Array, " rows"], real: Bool[Array, "..."] | None, share: float
) -> Float[Array, " rows"]:
    target = log_probs.sum(axis=-1, where=jnp.arange(log_probs.shape[-1]) == gold[:, None])
    return -(1 - share) * target - share * log_probs.mean(axis=-1, where=real)
