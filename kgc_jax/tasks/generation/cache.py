"""Running a frozen encoder once over many texts."""

import tempfile

import numpy as np

from kgc_jax.data.packing import (
    STRIP_WIDTH,
    TEXTS_PER_STRIP,
    Packed,
    pack,
    pad_rows,
    plan_strips,
    round_up,
    token_places,
)
from kgc_jax.data.table import NONE, Indices
from kgc_jax.data.tokenizer import Texts
from kgc_jax.models.generation.generator import Generator
from kgc_jax.progress import track
from kgc_jax.tasks.generation.encodings import Encodings
from kgc_jax.training import devices
from kgc_jax.training.updates import Params

_TURNS_PER_STRIP = 4  # The activations of one strip take about as much memory as those of four turns' decoding.


class FrozenEncoder:
    def __init__(self, model: Generator, micro_batch_size: int | None) -> None:
        """Without a size it takes one narrow strip at a time, which is quickest for a text or two."""

        def encode(params: Params, texts: Packed) -> Encodings:
            return Encodings.of(texts, *model.bind({"params": params}).encode(texts))

        self._encode = devices.parallel(encode)
        self._most_strips = -(-(micro_batch_size or 1) // _TURNS_PER_STRIP)
        self._width = STRIP_WIDTH if micro_batch_size else 0

    def __call__(self, params: Params, texts: Texts, rows: Indices, with_states: Indices) -> Encodings:
        """Pooled vectors for `rows`, and token states too for `with_states`.

        Token states can outgrow memory, so they go to a file that is mapped and that vanishes with the process.
        """
        strips = plan_strips(texts, np.union1d(rows, with_states), self._width)
        # The shape follows from how many rows there are and not from which, so other choices compile nothing new.
        tokens = min(max(len(rows), len(with_states)), len(texts.lengths)) * texts.lengths.mean()
        count = min(self._most_strips, round_up(np.ceil(tokens / STRIP_WIDTH / devices.count())))
        packs = [strips[start : start + count] for start in range(0, len(strips), count)]
        results = devices.map_batches(
            self._encode, params, lambda plan: pack(texts, plan, count, self._width)[0], packs
        )

        pooled = np.zeros((0, 0), np.float32)
        starts, lengths = np.zeros((2, len(texts.lengths)), np.int64)
        lengths[with_states] = texts.lengths[with_states]
        ids, stored = [], 0
        with tempfile.TemporaryFile() as file:
            for encoded, plan in zip(track(results, "encoding", len(packs)), packs, strict=True):
                if not pooled.size:
                    pooled = np.zeros((len(texts.lengths), encoded.pooled.shape[-1]), np.float32)
                slot_rows = pad_rows(plan, count, TEXTS_PER_STRIP).ravel()
                slots = np.flatnonzero(slot_rows != NONE)
                own = slot_rows[slots]
                pooled[own] = encoded.pooled[slots]
                text, position = token_places(lengths[own])
                tokens = encoded.starts[slots[text]] + position
                starts[own] = np.where(lengths[own] > 0, stored + np.cumsum(lengths[own]) - lengths[own], 0)
                file.write(encoded.states[tokens].tobytes())
                ids.append(encoded.ids[tokens])
                stored += len(tokens)
            file.write(pooled[0].tobytes())  # An empty file cannot be mapped.
            file.flush()
            states = np.memmap(file, np.float32, "r", shape=(stored + 1, pooled.shape[-1]))
        return Encodings(pooled, starts, lengths, states, np.concatenate(ids))
