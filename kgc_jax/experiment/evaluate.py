"""Evaluating a checkpoint, and writing what it predicted."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from kgc_jax.config.keys import flatten, override
from kgc_jax.config.schema import EVALUATION_KEYS, Config
from kgc_jax.data.dialogue import Dialogue, Prediction, Splits
from kgc_jax.data.json_file import json_lines, write_json
from kgc_jax.data.readers.conversions import DEFAULT
from kgc_jax.data.sources import open_path
from kgc_jax.data.splits import read_grounded, read_splits, result_splits
from kgc_jax.data.text_file import write_whole
from kgc_jax.errors import UserError, suggest
from kgc_jax.experiment.workdir import Workdir
from kgc_jax.metrics.scores import Scores
from kgc_jax.pretrained.encoder import Encoder
from kgc_jax.tasks.generation.task import GenerationTask
from kgc_jax.training import devices
from kgc_jax.training.checkpoints import Checkpoints

log = logging.getLogger(__name__)

Jobs = Mapping[str, tuple[Sequence[Dialogue], Path]]
"""By name: the dialogues to evaluate, and the folder for their results."""


def evaluate(
    folder: Path,
    split: str | None = None,
    data: Path | None = None,
    checkpoint: str = "best",
    out: Path | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> dict[str, Scores]:
    """Scores for the file `data`, for one split, or by default for each test split."""
    workdir, overrides = Workdir(folder), overrides or {}
    config = override(workdir.config(), overrides)
    conversion = overrides.get("data.conversion", DEFAULT)  # The run's own belongs to the run's own data.
    if data is not None:
        chosen = _from_file(data, conversion)
    else:
        splits = _splits(workdir, config, split, overrides.get("data.path"), conversion)
        if split and split not in splits:
            raise UserError(f"There is no split {split}. {suggest(split, splits)}")
        chosen = {name: splits[name] for name in ([split] if split else result_splits(splits))}
    if out is None:
        jobs = {name: (own, workdir.results(name)) for name, own in chosen.items()}
    else:
        jobs = {name: (own, out / name if len(chosen) > 1 else out) for name, own in chosen.items()}
    task = GenerationTask(config, Encoder.load(workdir.encoder))
    return evaluate_checkpoint(task, Checkpoints(workdir.checkpoints, read_only=True), checkpoint, jobs)


def evaluate_checkpoint(task: GenerationTask, checkpoints: Checkpoints, which: str, jobs: Jobs) -> dict[str, Scores]:
    step = checkpoints.find(which)
    params = devices.replicate(checkpoints.arrays(step, "params", task.param_shapes))
    settings = {"step": step} | {k: v for k, v in flatten(task.config).items() if k.startswith(EVALUATION_KEYS)}
    results = {}
    for name, (dialogues, out) in jobs.items():
        out.mkdir(parents=True, exist_ok=True)
        predictions, results[name] = task.evaluate(params, dialogues)
        write_whole(out / "predictions.jsonl", json_lines(_records(dialogues, predictions)))
        write_json(out / "metrics.json", results[name])
        write_json(out / "settings.json", settings)
        log.info("Evaluated the checkpoint of step %d on %s; the results are in %s.", step, name, out)
    return results


def _from_file(file: Path, conversion: str) -> Splits:
    dialogues, *others = read_grounded(open_path(file, conversion)).values()
    if others:
        raise UserError(f"{file} holds several splits; give it as --config.data.path, and choose one with --split.")
    return {f"data-{file.name.partition('.')[0]}": dialogues}


def _splits(workdir: Workdir, config: Config, split: str | None, path: str | None, conversion: str) -> Splits:
    """Those at `path`; or else the run's own, from the workdir's copy if that will do."""
    if not path and workdir.manifest().data is None:
        raise UserError(f"{workdir.path} has no data of its own; give --data or --config.data.path.")
    if not path and split != "train" and conversion == DEFAULT and workdir.data.exists():
        path = str(workdir.data)
    return read_splits(msgspec.structs.replace(config.data, path=path, conversion=conversion) if path else config.data)


def _records(dialogues: Sequence[Dialogue], predictions: Sequence[Prediction]) -> Iterator[dict[str, Any]]:
    places = ({"dialogue": d.id, "turn": number} for d in dialogues for number in range(len(d.turns)))
    for place, prediction in zip(places, predictions, strict=True):
        yield place | msgspec.structs.asdict(prediction)
