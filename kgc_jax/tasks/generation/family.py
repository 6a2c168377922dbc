"""Generation, as a `Family`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from kgc_jax.config.generation import GenerationConfig
from kgc_jax.data.dialogue import Dialogue, Prediction
from kgc_jax.data.prepared import prepare
from kgc_jax.data.sources import open_path
from kgc_jax.data.splits import read_grounded, read_splits
from kgc_jax.errors import UserError
from kgc_jax.metrics.scores import turn_scores
from kgc_jax.metrics.summary import TurnScores
from kgc_jax.pretrained.encoder import Encoder
from kgc_jax.tasks.generation.task import GenerationTask, GenerationTraining
from kgc_jax.tasks.task import Setup

__all__ = ["load", "read_file", "read_splits", "set_up", "table_scores"]

_COLUMNS = ("bleu4", "meteor", "rouge1", "rouge2", "rougeL", "f1", "hit@1", "tracker_hit@1")


def set_up(config: GenerationConfig, assets: Path | None) -> Setup:
    task = load(config, assets) if assets else GenerationTask(config, Encoder.from_pretrained(config.model.encoder))
    data = prepare(config.data, task.tokenizer)
    task.train = data.train
    training = GenerationTraining(task, data.train, data.held_out["valid"]) if task.model.reads.dialogue else None
    return Setup(task, training, len(data.train), data.held_out, data.fingerprint)


def load(config: GenerationConfig, assets: Path) -> GenerationTask:
    return GenerationTask(config, Encoder.load(assets))


def read_file(path: Path, conversion: str) -> list[Dialogue]:
    dialogues, *others = read_grounded(open_path(path, conversion)).values()
    if others:
        raise UserError(f"{path} holds several splits; give it as --config.data.path, and choose one with --split.")
    return dialogues


def table_scores(dialogues: Sequence[Dialogue], predictions: Sequence[Mapping[str, Any]]) -> TurnScores:
    scores = turn_scores(dialogues, msgspec.convert(predictions, list[Prediction]))
    return {name: scores[name] for name in (*_COLUMNS, *(f"single_{own}" for own in _COLUMNS)) if name in scores}
