"""The paper's table for finished runs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kgc_jax.config.keys import flatten
from kgc_jax.config.schema import HOW_TO_RUN
from kgc_jax.data.splits import result_splits
from kgc_jax.experiment.figures import Samples, mean_and_spread, render
from kgc_jax.experiment.results import Records, distinct_workdirs, evaluation_settings, read_results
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
    runs = distinct_workdirs(folders)
    names = [split] if split else result_splits(runs[0].split_files())
    return [figure for name in names for figure in compare_split(runs, name, *read_results(runs, name))]


def compare_split(
    runs: Sequence[Workdir], split: str, dialogues: Dialogues, predictions: Sequence[Records]
) -> list[Figure]:
    family = family_of(runs[0].config())
    scores = {run: family.table_scores(dialogues, own) for run, own in zip(runs, predictions, strict=True)}
    rows = {label: [scores[run] for run in seeds] for label, seeds in _by_settings(runs, split).items()}
    return sorted(_figures(split, dialogues, rows), key=lambda figure: list(rows).index(figure.run))


def cells(figures: Sequence[Figure]) -> tuple[list[str], list[list[str]]]:
    """The metrics of one split, and a row for each run. What a model does not have is a dash."""
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for figure in figures:
        rows[figure.run][figure.metric] = str(figure)
    metrics = list(dict.fromkeys(name for row in sorted(rows.values(), key=len, reverse=True) for name in row))
    return metrics, [[run, *(row.get(name, "-") for name in metrics)] for run, row in rows.items()]


def table(figures: Sequence[Figure], form: str) -> str:
    if form == "csv":
        header = ["run", "split", "metric", "seeds", "mean", "deviation", "low", "high", "p_value"]
        return render(header, [_record(figure) for figure in figures], form)
    tables = []
    for split in dict.fromkeys(figure.split for figure in figures):
        metrics, rows = cells([figure for figure in figures if figure.split == split])
        tables.append(render([split, *metrics], rows, form))
    return "\n\n".join(tables)


def _by_settings(workdirs: Sequence[Workdir], split: str) -> dict[str, list[Workdir]]:
    """Runs that differ only in their seed, under the first one's name without its number."""
    groups = defaultdict(list)
    for run in workdirs:
        settings = flatten(run.config()) | evaluation_settings(run, split)
        kept = {k: v for k, v in settings.items() if k not in (*HOW_TO_RUN, "seed", "step", "data.path")}
        groups[str(settings["model.name"]), run.manifest().data or run.path, str(kept)].append(run)
    labelled: dict[str, list[Workdir]] = {}
    for (model, *_), runs in groups.items():
        name = re.sub(r"[-_.]?(seed)?[-_=]?\d+$" if len(runs) > 1 else r"-seed0$", "", runs[0].path.name) or model
        note = " (reconstruction)" if model.endswith("reconstruction") else ""
        labelled[f"{runs[0].path if name + note in labelled else name}{note}"] = runs
    return labelled


def _figures(split: str, dialogues: Dialogues, scores: Mapping[str, Sequence[TurnScores]]) -> Iterator[Figure]:
    owners = np.repeat(np.arange(len(dialogues)), [len(dialogue.turns) for dialogue in dialogues])
    for metric, values in {name: own for seeds in scores.values() for name, own in seeds[0].items()}.items():
        if not (scored := [turn for turn, value in enumerate(values) if value is not None]):
            continue
        having = {run: [own[metric] for own in seeds] for run, seeds in scores.items() if metric in seeds[0]}
        runs = {run: 100 * np.array(seeds, float)[:, scored] for run, seeds in having.items()}
        by_turn = {run: own.mean(axis=0) for run, own in runs.items()}
        best, *others = sorted(by_turn, key=lambda run: -by_turn[run].mean())
        for run, own in runs.items():
            p_value = paired_p_value(by_turn[best], by_turn[others[0]]) if run == best and others else None
            yield Figure(run, split, metric, own.mean(axis=1).tolist(), interval(by_turn[run], owners[scored]), p_value)


def _record(figure: Figure) -> list[str]:
    seeds = figure.by_seed
    numbers = np.mean(seeds), np.std(seeds, ddof=1) if len(seeds) > 1 else None, *figure.interval, figure.p_value
    return [*figure[:3], str(len(seeds)), *("" if number is None else f"{number:.6g}" for number in numbers)]
