"""Evaluating a checkpoint, and writing what it predicted."""

import functools
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from kgc_jax.config.keys import flatten, for_evaluation
from kgc_jax.config.schema import EVALUATION_KEYS, Config
from kgc_jax.data.json_file import json_lines, write_json
from kgc_jax.data.readers.conversions import DEFAULT
from kgc_jax.data.splits import result_splits
from kgc_jax.data.text_file import any_path, write_whole
from kgc_jax.errors import UserError, suggest
from kgc_jax.experiment.memory import naming_the_remedy
from kgc_jax.experiment.results import identify
from kgc_jax.experiment.weights import ExportedWeights
from kgc_jax.experiment.workdir import Workdir
from kgc_jax.metrics.summary import Scores
from kgc_jax.tasks.task import Dialogues, Task, family_of
from kgc_jax.training import devices, hosts
from kgc_jax.training.checkpoints import Checkpoints

log = logging.getLogger(__name__)

Jobs = Mapping[str, tuple[Dialogues, Path]]
"""By name: the dialogues to evaluate, and the folder for their results."""


def evaluate(
    folder: str | os.PathLike[str],
    split: str | None = None,
    data: str | os.PathLike[str] | None = None,
    checkpoint: str = "best",
    out: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> dict[str, Scores]:
    """Scores for the file `data`, for one split, or by default for each test split."""
    workdir, overrides = Workdir.find(folder), overrides or {}
    if out is None and workdir.path != Workdir(folder).path:
        raise UserError(f"{folder} is on the hub, so its results need --out.")
    config = for_evaluation(workdir.config(), overrides)
    family = family_of(config)
    if data is None:
        chosen = _splits(workdir, config, split, overrides)
    else:
        conversion = overrides.get("data.conversion", DEFAULT)  # The run's own belongs to the run's own data.
        chosen = {f"data-{Path(data).name.partition('.')[0]}": family.read_file(Path(data), conversion)}
    if out is None:
        jobs = {name: (own, workdir.results(name)) for name, own in chosen.items()}
    else:
        jobs = {name: (own, any_path(out) / name if len(chosen) > 1 else any_path(out)) for name, own in chosen.items()}
    with naming_the_remedy(config):
        task = family.load(config, workdir.assets)
        return evaluate_checkpoint(task, workdir.weights(), checkpoint, jobs)


def evaluate_checkpoint(
    task: Task, checkpoints: Checkpoints | ExportedWeights, which: str, jobs: Jobs
) -> dict[str, Scores]:
    step, params = checkpoints.params(which, task.param_shapes)
    params = devices.replicate(params)
    settings = {"step": step} | {k: v for k, v in flatten(task.config).items() if k.startswith(EVALUATION_KEYS)}
    results = {}
    for name, (dialogues, out) in jobs.items():
        hosts.on_leader(functools.partial(out.mkdir, parents=True, exist_ok=True))
        predictions, results[name] = task.evaluate(params, dialogues)
        if hosts.is_leader():
            write_whole(out / "predictions.jsonl", json_lines(_records(dialogues, predictions)))
            write_json(out / "metrics.json", results[name])
            write_json(out / "settings.json", settings | {"dialogues": identify(dialogues)})
        log.info("Evaluated the checkpoint of step %d on %s; the results are in %s.", step, name, out)
    return results


def _splits(workdir: Workdir, config: Config, split: str | None, overrides: Mapping[str, Any]) -> dict[str, Dialogues]:
    """From the data that `overrides` name; or else the run's own, from the workdir's copy if that will do."""
    family, copies = family_of(config), workdir.split_files()
    if "data.path" not in overrides and workdir.manifest().data is None:
        raise UserError(f"{workdir.path} has no data of its own; give --data or --config.data.path.")
    if copies and split != "train" and not overrides.keys() & {"data.path", "data.conversion"}:
        return {name: family.read_file(copies[name], DEFAULT) for name in _wanted(split, list(copies))}
    splits = family.read_splits(config.data)
    return {name: splits[name] for name in _wanted(split, list(splits))}


def _wanted(split: str | None, known: Sequence[str]) -> list[str]:
    if split and split not in known:
        raise UserError(f"There is no split {split}. {suggest(split, known)}")
    return [split] if split else result_splits(known)


def _records(dialogues: Dialogues, predictions: Sequence[Any]) -> Iterator[dict[str, Any]]:
    places = ({"dialogue": d.id, "turn": number} for d in dialogues for number in range(len(d.turns)))
    for place, prediction in zip(places, predictions, strict=True):
        yield place | msgspec.to_builtins(prediction)
