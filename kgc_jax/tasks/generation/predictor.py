"""Prediction for a whole split: encode, choose, write. True responses are read only to be scored."""

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32

from kgc_jax.config.generation import GenerationConfig
from kgc_jax.data.dialogue import Prediction
from kgc_jax.data.packing import cut, fill, fill_bins, round_up
from kgc_jax.data.table import NONE, Indices, TurnTable
from kgc_jax.data.tokenizer import Tokenizer
from kgc_jax.decoding.search import Replies, Search
from kgc_jax.models.generation.dukenet import DukeNet
from kgc_jax.models.generation.inputs import Choice, Context, Memories, Targets
from kgc_jax.progress import track
from kgc_jax.tasks.generation import rows
from kgc_jax.tasks.generation.cache import FrozenEncoder
from kgc_jax.tasks.generation.encodings import Encodings
from kgc_jax.training import devices
from kgc_jax.training.updates import Params

_USUAL_POOL = 128  # Turns with larger pools go in smaller batches, so memory does not grow with the pool.


class Predictor:
    def __init__(self, model: DukeNet, tokenizer: Tokenizer, config: GenerationConfig) -> None:
        model = model.clone(dropout=0.0)
        search = Search(config.decode, tokenizer.special.bos, tokenizer.special.eos, config.data.response_length)

        def choose(params: Params, context: Context) -> Choice:
            return model.bind({"params": params}).choose(context)

        def write(params: Params, batch: tuple[Memories, UInt32[Array, " batch"]]) -> Replies:
            (memories, identity), bound = batch, model.bind({"params": params})
            start = bound.start_reply(memories, search.length)
            sources, cache = jax.tree.map(lambda x: jnp.repeat(x, config.decode.beam_size, axis=0), start)
            keys = jax.vmap(jax.random.fold_in, in_axes=(None, 0))(jax.random.key(config.seed), identity)
            return search(functools.partial(bound.next_token, sources), cache, keys)

        def score(params: Params, batch: tuple[Memories, Targets]) -> Float[Array, " tokens"]:
            return model.bind({"params": params}).score(*batch)

        self._encoder = FrozenEncoder(model, config.micro_batch_size)
        self._choose = devices.parallel(choose)
        self._write = devices.parallel(write)
        self._score = devices.parallel(score)
        self._tokenizer, self._config = tokenizer, config

    def encode(self, params: Params, table: TurnTable, memories: Indices | None = None) -> Encodings:
        """Every text's vector, and the token states of `memories`: by default, of the queries."""
        every_row = np.arange(len(table.texts.lengths))
        return self._encoder(params, table.texts, every_row, table.query_rows if memories is None else memories)

    def __call__(self, params: Params, table: TurnTable, encodings: Encodings) -> tuple[list[Prediction], float | None]:
        """A prediction for each turn, and the perplexity of the true responses given the chosen sentences."""
        tracked, chosen, probability = self._choices(params, table, encodings)
        chosen_rows = table.sentence_rows[chosen]
        knowledge = self._encoder(params, table.texts, chosen_rows, chosen_rows)
        data = self._config.data

        def memories(turns: Indices) -> Memories:
            query = encodings.memory(table.query_rows[turns], data.query_length)
            return Memories(query, knowledge.memory(chosen_rows[turns], data.knowledge_length))

        # Replies that draw on sentences of like length tend to end together.
        order = np.argsort(table.texts.lengths[chosen_rows], kind="stable")
        size = self._batch_size(len(table), self._config.micro_batch_size // self._config.decode.beam_size)
        batches = [fill(turns, size) for turns in cut(order, size)]
        written = devices.map_batches(self._write, params, lambda t: (memories(t), table.identity[t]), batches)
        replies = np.zeros((len(table), data.response_length), np.int32)
        for batch, turns in zip(track(written, "writing", len(batches)), batches, strict=True):
            replies[turns] = batch

        def sentence(candidate: int) -> str | None:
            return None if candidate == NONE else table.sentences[candidate]

        predictions = [
            Prediction(self._tokenizer.decode(reply), table.sentences[now], float(p), sentence(before))
            for reply, now, before, p in zip(replies.tolist(), chosen, tracked, probability, strict=True)
        ]
        return predictions, self._perplexity(params, table, memories)

    def _choices(self, params: Params, table: TurnTable, encodings: Encodings) -> tuple[Indices, Indices, np.ndarray]:
        """Each turn's tracked candidate (or NONE), its chosen one, and the probability of that."""
        before, now = rows.previous_pools(table, table.pools, table.previous), table.pools
        widths = np.array([round_up(max(len(a), len(b)), 32) for a, b in zip(before, now, strict=True)])
        tracked, shifted, probability = np.full(len(table), NONE), np.zeros(len(table), int), np.zeros(len(table))

        def context(width: int, turns: Indices) -> Context:
            pools = [before[turn] for turn in turns], [now[turn] for turn in turns]
            return encodings.context(rows.context_rows(table, turns, *pools, width))

        for width in np.unique(widths):
            group = np.flatnonzero(widths == width)
            size = self._batch_size(len(group), self._config.micro_batch_size * _USUAL_POOL // max(width, _USUAL_POOL))
            batches = [fill(turns, size) for turns in cut(group, size)]
            choices = devices.map_batches(self._choose, params, functools.partial(context, width), batches)
            for turns, choice in zip(batches, choices, strict=True):
                shifted[turns], probability[turns] = _take(now, turns, choice.shifted), choice.probability
                if choice.tracked is not None:
                    tracked[turns] = _take(before, turns, choice.tracked)
        return tracked, shifted, probability

    def _perplexity(self, params: Params, table: TurnTable, memories: Callable[[Indices], Memories]) -> float | None:
        lengths = table.targets.lengths
        answered = np.flatnonzero(lengths)
        if not len(answered):
            return None
        size = self._batch_size(len(answered), self._config.micro_batch_size)
        capacity = rows.target_capacity(lengths[answered], size)
        bins, bos = fill_bins(answered[:, None], lengths, size, capacity), self._tokenizer.special.bos

        def batch(turns: Indices) -> tuple[Memories, Targets]:
            return memories(fill(turns, size)), rows.targets(table.targets, turns, size, capacity, bos)

        scores = track(devices.map_batches(self._score, params, batch, bins), "scoring", len(bins))
        return float(np.exp(-sum(own.sum(dtype=np.float64) for own in scores) / lengths.sum()))

    @staticmethod
    def _batch_size(turns: int, most: int) -> int:
        return max(min(most, round_up(-(-turns // devices.count()))), 1)


def _take(pools: Sequence[Indices], turns: Indices, positions: Indices) -> list[int]:
    return [pools[turn][position] for turn, position in zip(turns, positions, strict=True)]
