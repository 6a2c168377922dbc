"""Sets of runs, and SEntNet's three experiments. A run's folder is named after its settings, so studies share it."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import jax

from kgc_jax.config.files import load_config
from kgc_jax.config.generation_models import AnyModelConfig
from kgc_jax.config.keys import differences, flatten, override
from kgc_jax.config.selection import SelectionConfig
from kgc_jax.data.splits import read_selection_data, result_splits
from kgc_jax.experiment.figures import Curves, Samples, markdown_table, plot_curves
from kgc_jax.experiment.train import train
from kgc_jax.experiment.workdir import Workdir
from kgc_jax.metrics.accuracy import ceiling
from kgc_jax.metrics.summary import Scores
from kgc_jax.pretrained.vectors import word_vectors
from kgc_jax.tasks.selection.assets import read_assets
from kgc_jax.tasks.selection.family import training_share
from kgc_jax.training.logs import read_curves

MODELS = {
    "tfidf": "TF-IDF",
    "q2a": "Q2A",
    "entnet": "EntNet",
    "dqmemnn": "DQMemNN",
    "hhcn": "HHCN (reconstruction)",
    "sentnet": "SEntNet",
    "sentnet_plus": "SEntNet+",
}
SHARES = (0.1, 0.25, 0.5, 0.75, 1.0)

_MODEL_KINDS = get_args(AnyModelConfig | SelectionConfig.__annotations__["model"])
_MODEL_KEYS = {f"model.{name}" for kind in _MODEL_KINDS for name in kind.__struct_fields__}

Row = dict[str, Samples]


@dataclass(frozen=True)
class Run:
    config: Any
    folder: Path
    results: dict[str, Scores]

    @property
    def accuracy(self) -> float:
        """On the first test split."""
        return next(iter(self.results.values())).get("accuracy") or 0.0

    @property
    def valid_curve(self) -> list[float]:
        return [line["valid/accuracy"] for line in read_curves(self.folder) if line["kind"] == "epoch"]


@dataclass(frozen=True)
class Study:
    """Each study returns its table, and writes it and any plot into `out`."""

    variants: Sequence[str]
    seeds: int
    overrides: Mapping[str, Any]
    out: Path

    def accuracy(self) -> str:
        """Every model on every test split."""
        rows: dict[str, Row] = {label: {} for label in MODELS.values()}
        for variant in self.variants:
            for model, label in MODELS.items():
                for run in self.runs(model, variant):
                    for split, scores in run.results.items():
                        for metric, unit in (("accuracy", "turns"), ("dialogue_accuracy", "dialogues")):
                            rows[label].setdefault(f"{variant} {split}, {unit}", []).append(scores.get(metric) or 0.0)
        return self._write("accuracy", "Model", rows)

    def embeddings(self, vectors: str) -> str:
        """SEntNet with word vectors that are random or pretrained, and fixed or updated."""
        word_vectors(vectors, [])  # A faulty source is refused before any run.
        rows: dict[str, Row] = {}
        panels: dict[str, Curves] = {variant: {} for variant in self.variants}
        for variant in self.variants:
            for origin, source in (("random", ""), ("pretrained", vectors)):
                for use, update in (("fixed", False), ("updated", True)):
                    runs = self.runs("sentnet", variant, {"model.vectors": source, "model.update_vectors": update})
                    row = rows.setdefault(f"{origin}, {use}", {})
                    row[f"{variant} test"] = [run.accuracy for run in runs]
                    row[f"{variant} words covered"] = [_coverage(source, runs[0])] if source else []
                    by_epoch = zip(*(run.valid_curve for run in runs), strict=True)
                    panels[variant][f"{origin}, {use}"] = dict(enumerate(map(list, by_epoch), start=1))
        plot_curves(self.out / "embeddings.png", panels, "epoch", "validation accuracy, %")
        return self._write("embeddings", "Word vectors", rows)

    def data(self) -> str:
        """SEntNet and EntNet on nested random shares of the training dialogues."""
        panels: dict[str, Curves] = {variant: {} for variant in self.variants}
        for variant, curves in panels.items():
            for share in SHARES:
                for model in ("sentnet", "entnet"):
                    runs = self.runs(model, variant, {"data.train_share": share})
                    curves.setdefault(MODELS[model], {})[round(100 * share)] = [run.accuracy for run in runs]
                curves.setdefault("ceiling", {})[round(100 * share)] = _ceilings(runs)
        plot_curves(self.out / "data.png", panels, "training dialogues, %", "test accuracy, %")
        columns = {f"{variant} {name}": curve for variant, own in panels.items() for name, curve in own.items()}
        rows = {f"{x}%": {name: curve[x] for name, curve in columns.items()} for x in (round(100 * s) for s in SHARES)}
        return self._write("data", "Dialogues", rows)

    def runs(self, model: str, variant: str, changes: Mapping[str, Any] | None = None) -> list[Run]:
        """One a seed, unless the model has no training to seed. A setting that only other models have is left out."""
        base, runs = load_config(f"{model}:{variant}"), []
        trains, keys = base.mle.epochs > 0, flatten(base)
        fitting = {k: v for k, v in self.overrides.items() if k in keys or k not in _MODEL_KEYS}
        if not trains:
            fitting = {k: v for k, v in fitting.items() if not k.startswith("mle.")}
        if keys.get("dual.epochs") == 0:
            fitting.pop("dual.epochs", None)
        base = override(base, fitting)
        for seed in range(base.seed, base.seed + (self.seeds if trains else 1)):
            config = override(base, {**(changes or {}), "seed": seed})
            parts = [f"{key}={_short(new)}" for key, (_, new) in differences(base, config).items() if key != "seed"]
            folder = self.out / "-".join(filter(None, [model, *variant.split(","), *parts, f"seed{seed}"]))
            runs.append(Run(config, folder, train(config, folder)))
            jax.clear_caches()  # Some thirty runs' compiled programs would use up the process's memory mappings.
        return runs

    def _write(self, name: str, corner: str, rows: Mapping[str, Row]) -> str:
        return self.write(name, markdown_table(corner, rows))

    def write(self, name: str, table: str) -> str:
        (self.out / f"{name}.md").write_text(table + "\n", encoding="utf-8")
        return table


def _short(value: object) -> str:
    """A setting as part of a folder's name."""
    if not isinstance(value, str):
        return str(value)
    return f"{Path(value).stem}.{hashlib.sha256(os.fsencode(value)).hexdigest()[:6]}"


def _coverage(source: str, run: Run) -> float:
    assets: Any = read_assets(Workdir(run.folder).assets)
    return 100 * len(word_vectors(source, assets.words.symbols)) / len(assets.words.symbols)


def _ceilings(runs: Sequence[Run]) -> Samples:
    splits = read_selection_data(runs[0].config.data).splits
    return [ceiling(training_share(splits["train"], run.config), splits[result_splits(splits)[0]]) for run in runs]
