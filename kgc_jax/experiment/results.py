"""Reading back what several runs predicted for one split."""

from collections.abc import Sequence
from typing import Any

from kgc_jax.data.json_file import read_json, read_records
from kgc_jax.data.readers.conversions import DEFAULT
from kgc_jax.data.splits import fingerprint
from kgc_jax.errors import UserError, suggest
from kgc_jax.experiment.workdir import Workdir
from kgc_jax.tasks.task import Dialogues, family_of

Records = list[dict[str, Any]]


def distinct_workdirs(folders: Sequence[str]) -> list[Workdir]:
    return [Workdir(path) for path in dict.fromkeys(Workdir(folder).path for folder in folders)]


def identify(dialogues: Dialogues) -> str:
    return fingerprint({"": dialogues})


def evaluation_settings(run: Workdir, split: str) -> dict[str, object]:
    if not (file := run.results(split) / "settings.json").exists():
        raise UserError(f"{run.path} has no results for {split}; run `kgc eval --split={split}` on it.")
    return read_json(file, dict)


def read_results(runs: Sequence[Workdir], split: str) -> tuple[Dialogues, list[Records]]:
    """The first run's copy of the dialogues, and each run's predictions, which must be for those same turns."""
    family, copies = family_of(runs[0].config()), runs[0].split_files()
    if split not in copies:
        raise UserError(f"{runs[0].path} has no copy of a split {split}. {suggest(split, copies)}")
    dialogues, predictions = family.read_file(copies[split], DEFAULT), []
    expected, turns = identify(dialogues), sum(len(dialogue.turns) for dialogue in dialogues)
    for run in runs:
        if evaluation_settings(run, split).get("dialogues") != expected:
            raise UserError(f"{run.results(split)} was scored on other turns than those of {copies[split]}.")
        predictions.append([line.decode(dict) for line in read_records(run.results(split) / "predictions.jsonl")])
        if len(predictions[-1]) != turns:
            raise UserError(f"{run.results(split)} has {len(predictions[-1]):,} predictions for {turns:,} turns.")
    return dialogues, predictions
