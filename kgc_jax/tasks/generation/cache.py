"""Running a frozen encoder once over many texts."""

import tempfile

import numpy as np

from kgc_jax.data.packing import (
    TEXTS_PER_STRIP,
    Packed,
    pack,
    pad_rows,
    plan_strips,
    round_up,
    strip_width,
    token_places,
)
from kgc_jax.data.table import NONE, Indices
from kgc_jax.data.tokenizer import Texts
from kgc_jax.models.generation.generator import Generator
from kgc_jax.progress import track
from kgc_jax.tasks.generation.encodings import Encodings
from kgc_jax.training import devices
from kgc_jax.training.updates import Params

_TOKENS_PER_TURN = 32  # Their activations take about as much memory as one turn's decoding.


class FrozenEncoder:
    def __init__(self, model: Generator, micro_batch_size: int | None, sentence_length: int) -> None:
        """Without a size it takes one strip at a time, which is quickest for a text or two."""

        def encode(params: Params, texts: Packed) -> Encodings:
            return Encodings.of(texts, *model.bind({"params": params}).encode(texts))

        self._encode = devices.parallel(encode)
        self._most_tokens, self._sentence_length = (micro_batch_size or 0) * _TOKENS_PER_TURN, sentence_length

    def __call__(self, params: Params, texts: Texts, rows: Indices, with_states: Indices) -> Encodings:
        """Pooled vectors for `rows`, and token states too for `with_states`.

        Token states can outgrow memory, so they go to a file that is mapped and that vanishes with the process.
        """
        width, count = self._shape(texts, max(len(rows), len(with_states)))
        strips = plan_strips(texts, np.union1d(rows, with_states), width)
        packs = [strips[start : start + count] for start in range(0, len(strips), count)]
        results = devices.map_batches(self._encode, params, lambda plan: pack(texts, plan, count, width)[0], packs)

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

    def _shape(self, texts: Texts, rows: int) -> tuple[int, int]:
        """The strips' width, and how many go together. Other rows of the same number compile nothing new."""
        if not self._most_tokens:
            return texts.ids.shape[1], 1
        width = strip_width(texts, self._sentence_length)
        tokens = min(rows, len(texts.lengths)) * texts.lengths.mean() / devices.count()
        return width, min(-(-self._most_tokens // width), round_up(np.ceil(tokens / width), steps_per_doubling=2))
