"""Prediction for one turn at a time, over knowledge that is encoded once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from kgc_jax.data.dialogue import Dialogue, Passage, Prediction, Turn
from kgc_jax.data.knowledge import Knowledge, index_knowledge
from kgc_jax.data.table import TurnTable, build_table
from kgc_jax.tasks.generation.encodings import Encodings
from kgc_jax.tasks.generation.predictor import Predictor
from kgc_jax.tasks.generation.task import GenerationTask
from kgc_jax.training.updates import Params


class Index(NamedTuple):
    knowledge: Knowledge
    vectors: Float[np.ndarray, "rows width"] | None


class Responder:
    def __init__(self, task: GenerationTask, params: Params) -> None:
        self._task, self._params = task, params
        self._predictor = Predictor(task.inference, task.tokenizer, task.config, steady=True)
        self._recent: dict[bytes, np.ndarray] = {}  # The vectors of the last call's utterances, by their tokens.

    def index(self, passages: list[Passage]) -> Index:
        task, reads = self._task, self._task.model.reads
        knowledge = index_knowledge([passages], task.tokenizer, task.config.data)
        if not (reads.encoder and reads.context):
            return Index(knowledge, None)
        rows = np.arange(len(knowledge.texts.lengths))
        encoder = (self._predictor if len(rows) < 256 else task.predictor).encoder
        return Index(knowledge, encoder(self._params, knowledge.texts, rows, rows[:0]).pooled)

    def __call__(self, turns: Sequence[Turn], index: Index) -> Prediction:
        """For the last of `turns`, which has no response."""
        task, seen = self._task, list(turns[-self._task.model.history - 1 :])
        table = build_table(
            [Dialogue(id=str(len(turns)), turns=seen)], task.tokenizer, task.config.data, index.knowledge
        )
        encodings = self._encode(table, index) if task.model.reads.encoder else None
        return self._predictor(self._params, table, encodings, np.array([len(seen) - 1]))[0][0]

    def _encode(self, table: TurnTable, index: Index) -> Encodings:
        view, first = self._predictor.view(self._params, table), len(table.knowledge.texts.lengths)
        said = view.vector_rows()
        keys = {row: table.texts.ids[row].tobytes() for row in said[said >= first].tolist()}
        recent = self._recent
        new = np.array([row for row, key in keys.items() if key not in recent] or [table.silence])
        encodings = self._predictor.encoder(self._params, table.texts, new, view.state_rows()[-1:])
        if index.vectors is not None:
            encodings.pooled[:first] = index.vectors
        for row, key in keys.items():
            encodings.pooled[row] = recent.get(key, encodings.pooled[row])
        self._recent = {key: encodings.pooled[row].copy() for row, key in keys.items()}
        return encodings
