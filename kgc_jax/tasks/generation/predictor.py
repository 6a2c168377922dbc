"""Prediction for many turns: encode, choose, write. True responses are read only to be scored."""

import functools
from collections.abc import Callable
from itertools import repeat

import jax
import numpy as np
from jaxtyping import Array, Float, UInt32

from kgc_jax.config.generation import GenerationConfig
from kgc_jax.data.dialogue import NO_KNOWLEDGE, Prediction
from kgc_jax.data.packing import cut, fill, fill_bins, round_up
from kgc_jax.data.table import NONE, Indices, TurnTable
from kgc_jax.data.tokenizer import Tokenizer
from kgc_jax.decoding.search import Replies, Search
from kgc_jax.layers.scorer import pick
from kgc_jax.models.generation.generator import Generator
from kgc_jax.models.generation.inputs import Choice, Memories, Targets
from kgc_jax.progress import track
from kgc_jax.tasks.generation.cache import FrozenEncoder
from kgc_jax.tasks.generation.encodings import Encodings, look_up
from kgc_jax.tasks.generation.targets import target_capacity, targets_of
from kgc_jax.tasks.generation.views import Options, View, view_of
from kgc_jax.training import devices
from kgc_jax.training.updates import Params

_USUAL_POOL = 128  # Turns with larger pools go in smaller batches, so memory does not grow with the pool.
_HUGE_POOL = 4096  # Above this, padding costs more than another shape does.
_MANY_BATCHES = 4  # From here, on a CPU, narrowing a batch as its replies end repays its compilation.

_batch_size = functools.partial(devices.batch_size, steps_per_doubling=2)


class Predictor:
    def __init__(self, model: Generator, tokenizer: Tokenizer, config: GenerationConfig, steady: bool = False) -> None:
        """A `steady` one is for a turn at a time, and keeps to shapes that no message or history changes."""
        special, length = tokenizer.special, config.data.response_length

        def choose(params: Params, options: Options) -> Choice:
            choice = model.bind({"params": params}).choose(options.context)
            tracked = None if choice.tracked is None else pick(options.before, choice.tracked)
            return choice._replace(shifted=pick(options.now, choice.shifted), tracked=tracked)

        def write(narrowing: bool, params: Params, batch: tuple[Memories, UInt32[Array, " batch"]]) -> Replies:
            (memories, identity), bound = batch, model.bind({"params": params})
            keys = jax.vmap(jax.random.fold_in, in_axes=(None, 0))(jax.random.key(config.seed), identity)
            search = Search(config.decode, special.bos, special.eos, length, narrowing)
            return search(bound.next_token, *bound.start_reply(memories, length), keys)

        def score(params: Params, batch: tuple[Memories, Targets]) -> Float[Array, " tokens"]:
            return model.bind({"params": params}).score(*batch)

        self.encoder = FrozenEncoder(model, None if steady else config.micro_batch_size, config.data.knowledge_length)
        self._choose = devices.parallel(choose)
        self._write = {narrowing: devices.parallel(functools.partial(write, narrowing)) for narrowing in (False, True)}
        self._score = devices.parallel(score)
        self._model, self._tokenizer, self._config, self._steady = model, tokenizer, config, steady

    def view(self, params: Params, table: TurnTable) -> View:
        return view_of(self._model, params, self._config.data, table, steady=self._steady)

    def encode(self, params: Params, table: TurnTable, with_states: Indices | None = None) -> Encodings | None:
        """All that is needed to choose, and token states: by default, of the dialogue that the decoder reads."""
        if not self._model.reads.encoder:
            return None
        view = self.view(params, table)
        rows = view.vector_rows()
        if with_states is not None and self._model.reads.response:
            rows = np.concatenate([rows, table.response_rows])
        return self.encoder(params, table.texts, rows, view.state_rows() if with_states is None else with_states)

    def __call__(
        self, params: Params, table: TurnTable, encodings: Encodings | None, turns: Indices | None = None
    ) -> tuple[list[Prediction], float | None]:
        """A prediction for each of `turns`, by default all; and the perplexity of their true responses."""
        turns, view = np.arange(len(table)) if turns is None else turns, self.view(params, table)
        choices = self._choices(params, view, encodings, turns)
        chosen = np.array([choice.shifted for choice in choices])

        def sentence(candidate: int | None) -> str | None:
            return None if candidate in (None, NONE) else table.sentences[candidate]

        if self._model.reads.dialogue:
            memories = self._memories(params, table, view, encodings, turns, choices)
            # Replies that draw on sentences of like length tend to end together.
            order = np.argsort(table.texts.lengths[table.sentence_rows[chosen]], kind="stable")
            replies = self._replies(params, memories, table.identity[turns], order)
            perplexity = self._perplexity(params, table, turns, memories)
        else:
            replies, perplexity = ["" if (own := table.sentences[c]) == NO_KNOWLEDGE else own for c in chosen], None
        predictions = [
            Prediction(reply, sentence(c.shifted), c.probability, sentence(c.tracked), c.tracked_probability)
            for reply, c in zip(replies, choices, strict=True)
        ]
        if self._model.respells:
            for prediction in predictions:
                prediction.response = self._tokenizer.respell(prediction.response, prediction.knowledge or "")
        return predictions, perplexity

    def _choices(self, params: Params, view: View, encodings: Encodings | None, turns: Indices) -> list[Choice]:
        """One a turn, with candidates in place of positions."""
        choices = [Choice(NONE)] * len(turns)
        if not self._model.reads.context:
            return choices

        def options(width: int, group: Indices) -> Options:
            return look_up(view.options(turns[group], width), encodings)

        widths = np.array([round_up(own, 32, 1 if own <= _HUGE_POOL else 4) for own in map(view.width, turns)])
        for width in np.unique(widths):
            alike = np.flatnonzero(widths == width)
            size = _batch_size(len(turns), self._config.micro_batch_size * _USUAL_POOL // max(width, _USUAL_POOL))
            groups = [fill(group, size) for group in cut(alike, size)]
            results = devices.map_batches(self._choose, params, functools.partial(options, width), groups)
            for group, result in zip(groups, results, strict=True):
                columns = (repeat(None) if own is None else own.tolist() for own in result[:-1])
                vectors = repeat(None) if result.vector is None else result.vector
                for index, *values in zip(group, *columns, vectors, strict=False):
                    choices[index] = Choice(*values)
        return choices

    def _memories(
        self,
        params: Params,
        table: TurnTable,
        view: View,
        encodings: Encodings | None,
        turns: Indices,
        choices: list[Choice],
    ) -> Callable[[Indices], Memories]:
        """Gives what the replies are written from, for any of `turns` by their places in it."""
        rows = table.sentence_rows[[choice.shifted for choice in choices]]
        knowledge = self.encoder(params, table.texts, rows, rows) if self._model.reads.knowledge else None
        vectors = None if choices[0].vector is None else np.stack([choice.vector for choice in choices])
        return lambda own: Memories(
            look_up(view.dialogue(turns[own]), encodings),
            None if knowledge is None else knowledge.memory(rows[own], self._config.data.knowledge_length),
            None if vectors is None else vectors[own],
        )

    def _replies(
        self, params: Params, memories: Callable[[Indices], Memories], identity: np.ndarray, order: Indices
    ) -> list[str]:
        size = _batch_size(len(order), self._config.micro_batch_size // self._config.decode.beam_size)
        batches = [fill(own, size) for own in cut(order, size)]
        write = self._write[jax.default_backend() == "cpu" and len(batches) >= _MANY_BATCHES * devices.count()]
        written = devices.map_batches(write, params, lambda own: (memories(own), identity[own]), batches)
        replies = np.zeros((len(order), self._config.data.response_length), np.int32)
        for batch, own in zip(track(written, "writing", len(batches)), batches, strict=True):
            replies[own] = batch
        return [self._tokenizer.decode(reply) for reply in replies.tolist()]

    def _perplexity(
        self, params: Params, table: TurnTable, turns: Indices, memories: Callable[[Indices], Memories]
    ) -> float | None:
        lengths = table.targets.lengths[turns]
        answered = np.flatnonzero(lengths)
        if not len(answered):
            return None
        size = _batch_size(len(answered), self._config.micro_batch_size)
        capacity = target_capacity(lengths[answered], size)
        bins, bos = fill_bins(answered[:, None], lengths, size, capacity), self._tokenizer.special.bos

        def batch(own: Indices) -> tuple[Memories, Targets]:
            return memories(fill(own, size)), targets_of(table.targets, turns[own], size, capacity, bos)

        scores = track(devices.map_batches(self._score, params, batch, bins), "scoring", len(bins))
        return float(np.exp(-sum(own.sum(dtype=np.float64) for own in scores) / lengths.sum()))
