"""Response selection, as a `Family`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kgc_jax.config.schema import DataConfig
from kgc_jax.config.selection import HHCNConfig, Q2AConfig, SelectionConfig, SEntNetPlusConfig, TfIdfConfig
from kgc_jax.data.readers import babi
from kgc_jax.data.readers.selection import read_exchanges
from kgc_jax.data.selection import Reply, SelectionData, SelectionDialogue
from kgc_jax.data.splits import fingerprint, read_selection_data, set_apart
from kgc_jax.errors import UserError
from kgc_jax.metrics.accuracy import turn_scores
from kgc_jax.metrics.summary import TurnScores
from kgc_jax.models.selection.q2a import Q2A
from kgc_jax.models.selection.tfidf import TfIdf
from kgc_jax.tasks.selection.assets import Assets, read_assets
from kgc_jax.tasks.selection.delexicalised import TemplateReader
from kgc_jax.tasks.selection.hybrid import HybridReader
from kgc_jax.tasks.selection.lines import LineReader
from kgc_jax.tasks.selection.network import NetworkTask, NetworkTraining
from kgc_jax.tasks.selection.rules import RuleTask
from kgc_jax.tasks.task import Setup


def set_up(config: SelectionConfig, assets: Path | None) -> Setup:
    data = read_selection_data(config.data)
    train, held_out = set_apart(data.splits, config.data)
    train = training_share(train, config)
    responses = dict.fromkeys(turn.response for dialogue in train for turn in dialogue.turns if turn.response)
    if not responses:
        raise UserError(f"{config.data.path}: no training turn has a `response`.")
    task = load(config, assets) if assets else _task(config, _fit(config, train, data))
    training = None
    if isinstance(task, NetworkTask):
        task.train_size = len(train)
        training = NetworkTraining(task, train, held_out["valid"])
        if config.init_from and (new := responses.keys() - task.reader.candidates):
            raise UserError(f"The model in {config.init_from} has no candidate {min(new)!r}, and its list is fixed.")
    digest = fingerprint({**data.splits, "candidates": data.candidates, "facts": data.facts})
    return Setup(task, training, sum(len(dialogue.turns) for dialogue in train), held_out, digest)


def load(config: SelectionConfig, assets: Path) -> NetworkTask | RuleTask:
    return _task(config, read_assets(assets))


def read_splits(config: DataConfig) -> Mapping[str, list[SelectionDialogue]]:
    return read_selection_data(config).splits


def read_file(path: Path, conversion: str) -> list[SelectionDialogue]:
    """A response that is not among the model's candidates is allowed, and counts as a miss."""
    return babi.read_split(path) if path.name.lower().endswith((".txt", ".txt.gz")) else read_exchanges([path])


def table_scores(dialogues: Sequence[SelectionDialogue], predictions: Sequence[Mapping[str, Any]]) -> TurnScores:
    return turn_scores(dialogues, [Reply(prediction["response"]) for prediction in predictions])


def training_share(train: Sequence[SelectionDialogue], config: SelectionConfig) -> list[SelectionDialogue]:
    """For one seed, a smaller share is part of every larger one."""
    order = np.random.default_rng(config.seed).permutation(len(train))
    return [train[number] for number in sorted(order[: max(round(config.data.train_share * len(train)), 1)])]


def _fit(config: SelectionConfig, train: Sequence[SelectionDialogue], data: SelectionData) -> Assets:
    match config.model:
        case Q2AConfig():
            return Q2A.fit(train)
        case TfIdfConfig():
            return TfIdf.fit(data.candidates, data.splits["valid"])
        case HHCNConfig():
            return HybridReader.fit(train, data)
        case SEntNetPlusConfig():
            return TemplateReader.fit(train, data)
    return LineReader.fit(train, data.candidates, config)


def _task(config: SelectionConfig, assets: Assets) -> NetworkTask | RuleTask:
    return RuleTask(config, assets) if isinstance(assets, Q2A | TfIdf) else NetworkTask(config, assets)
