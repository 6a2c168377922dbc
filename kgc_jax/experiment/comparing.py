"""The paper's table for finished runs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kgc_jax.config.keys import flatten
from kgc_jax.config.schema import HOW_TO_RUN
from kgc_jax.data.json_file import read_json, read_records
from kgc_jax.data.readers.conversions import DEFAULT
from kgc_jax.data.splits import fingerprint, result_splits
from kgc_jax.errors import UserError, suggest
from kgc_jax.experiment.figures import Samples, mean_and_spread, render
from kgc_jax.experiment.workdir import Workdir
from kgc_jax.metrics.significance import interval, paired_p_value
from kgc_jax.metrics.summary import TurnScores
from kgc_jax.tasks.task import Dialogues, family_of

_LEVEL = 0.05


class Figure(NamedTuple):
    run: str
    split: str
    metric: str
    by_seed: Samples
    interval: tuple[float, float]
    p_value: float | None  # For the best run, against the second.

    def __str__(self) -> str:
        star = " *" if self.p_value is not None and self.p_value < _LEVEL else ""
        return f"{mean_and_spread(self.by_seed)} [{self.interval[0]:.1f}, {self.interval[1]:.1f}]{star}"


def compare(folders: Sequence[str], split: str | None = None) -> list[Figure]:
    workdirs = [Workdir(path) for path in dict.fromkeys(Workdir(folder).path for folder in folders)]
    first = workdirs[0]
    family, copies = family_of(first.config()), first.split_files()
    figures: list[Figure] = []
    for name in [split] if split else result_splits(copies):
        if name not in copies:
            raise UserError(f"{first.path} has no copy of a split {name}. {suggest(name, copies)}")
        dialogues = family.read_file(copies[name], DEFAULT)
        expected, scores = fingerprint({"": dialogues}), {}
        for label, runs in _by_settings(workdirs, name).items():
            for run in runs:
                if _settings(run, name).get("dialogues") != expected:
                    raise UserError(f"{run.results(name)} was scored on other turns than those of {copies[name]}.")
            files = (read_records(run.results(name) / "predictions.jsonl") for run in runs)
            scores[label] = [family.table_scores(dialogues, [line.decode(dict) for line in own]) for own in files]
        figures += _figures(name, dialogues, scores)
    return figures


def table(figures: Sequence[Figure], form: str) -> str:
    if form == "csv":
        header = ["run", "split", "metric", "seeds", "mean", "deviation", "low", "high", "p_value"]
        return render(header, [_record(figure) for figure in figures], form)
    tables = []
    for split in dict.fromkeys(figure.split for figure in figures):
        rows: dict[str, dict[str, str]] = defaultdict(dict)
        for figure in (figure for figure in figures if figure.split == split):
            rows[figure.run][figure.metric] = str(figure)
        metrics = next(iter(rows.values()))
        tables.append(render([split, *metrics], [[run, *cells.values()] for run, cells in rows.items()], form))
    return "\n\n".join(tables)


def _settings(run: Workdir, split: str) -> dict[str, object]:
    if not (file := run.results(split) / "settings.json").exists():
        raise UserError(f"{run.path} has no results for {split}; run `kgc eval --split={split}` on it.")
    return read_json(file, dict)


def _by_settings(workdirs: Sequence[Workdir], split: str) -> dict[str, list[Workdir]]:
    """Runs that differ only in their seed, under the first one's name without its number."""
    groups = defaultdict(list)
    for run in workdirs:
        settings = flatten(run.config()) | _settings(run, split)
        kept = {k: v for k, v in settings.items() if k not in (*HOW_TO_RUN, "seed", "step", "data.path")}
        groups[str(settings["model.name"]), run.manifest().data or run.path, str(kept)].append(run)
    labelled: dict[str, list[Workdir]] = {}
    for (model, *_), runs in groups.items():
        name = re.sub(r"[-_.]?(seed)?[-_=]?\d+$", "", runs[0].path.name) if len(runs) > 1 else runs[0].path.name
        note = " (reconstruction)" if model.endswith("reconstruction") else ""
        labelled[f"{runs[0].path if name + note in labelled else name}{note}"] = runs
    return labelled


def _figures(split: str, dialogues: Dialogues, scores: Mapping[str, Sequence[TurnScores]]) -> Iterator[Figure]:
    owners = np.repeat(np.arange(len(dialogues)), [len(dialogue.turns) for dialogue in dialogues])
    for metric, values in next(iter(scores.values()))[0].items():
        if not (scored := [turn for turn, value in enumerate(values) if value is not None]):
            continue
        runs = {run: 100 * np.array([own[metric] for own in seeds], float)[:, scored] for run, seeds in scores.items()}
        by_turn = {run: own.mean(axis=0) for run, own in runs.items()}
        best, *others = sorted(by_turn, key=lambda run: -by_turn[run].mean())
        for run, own in runs.items():
            p_value = paired_p_value(by_turn[best], by_turn[others[0]]) if run == best and others else None
            yield Figure(run, split, metric, own.mean(axis=1).tolist(), interval(by_turn[run], owners[scored]), p_value)


def _record(figure: Figure) -> list[str]:
    seeds = figure.by_seed
    numbers = np.mean(seeds), np.std(seeds, ddof=1) if len(seeds) > 1 else None, *figure.interval, figure.p_value
    return [*figure[:3], str(len(seeds)), *("" if number is None else f"{number:.6g}" for number in numbers)]
