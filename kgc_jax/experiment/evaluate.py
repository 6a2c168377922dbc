"""Evaluating a checkpoint, and writing what it predicted."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from kgc_jax.config.keys import flatten, override
from kgc_jax.config.schema import EVALUATION_KEYS, Config
from kgc_jax.data.dialogue import Dialogue, Prediction
from kgc_jax.data.formats import read_dialogues
from kgc_jax.data.json_file import write_json, write_whole
from kgc_jax.data.splits import Splits, read_splits, result_splits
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
    if data is not None:
        chosen: Splits = {f"data-{data.name.partition('.')[0]}": read_dialogues(data)}
    else:
        chosen = _splits(workdir, config, split, from_copy="data.path" not in overrides and split != "train")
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
        write_whole(out / "predictions.jsonl", _lines(dialogues, predictions))
        write_json(out / "metrics.json", results[name])
        write_json(out / "settings.json", settings)
        log.info("Evaluated the checkpoint of step %d on %s; the results are in %s.", step, name, out)
    return results


def _splits(workdir: Workdir, config: Config, split: str | None, from_copy: bool) -> Splits:
    if from_copy and workdir.data.exists():
        config = override(config, {"data.path": str(workdir.data)})
    if not config.data.path:
        raise UserError(f"{workdir.path} has no data of its own; give --data or --config.data.path.")
    splits = read_splits(config.data)
    if split and split not in splits:
        raise UserError(f"There is no split {split}. {suggest(split, splits)}")
    return {name: splits[name] for name in ([split] if split else result_splits(splits))}


def _lines(dialogues: Sequence[Dialogue], predictions: Sequence[Prediction]) -> Iterator[bytes]:
    places = ({"dialogue": d.id, "turn": number} for d in dialogues for number in range(len(d.turns)))
    for place, prediction in zip(places, predictions, strict=True):
        yield msgspec.json.encode(place | msgspec.structs.asdict(prediction)) + b"\n"
