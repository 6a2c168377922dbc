"""What the commands need of a family of models."""

import importlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast

from kgc_jax.config.schema import Config, DataConfig
from kgc_jax.metrics.summary import Scores, TurnScores
from kgc_jax.training.loop import Trainable
from kgc_jax.training.phases import Phase
from kgc_jax.training.updates import Params

Dialogues = Sequence[Any]
"""Of the family's own type."""


class Task(Protocol):
    """A config's model, with its schedule and its way of predicting."""

    @property
    def config(self) -> Config: ...

    @property
    def phases(self) -> Sequence[Phase]: ...

    @property
    def param_shapes(self) -> Params: ...

    def initial_params(self) -> Params: ...

    def save(self, folder: Path) -> None:
        """Write its assets: all that it needs besides config and weights, such as a tokenizer."""

    def predict(self, params: Params, dialogues: Dialogues) -> Sequence[Any]: ...

    def evaluate(self, params: Params, dialogues: Dialogues) -> tuple[Sequence[Any], Scores]:
        """A prediction for each turn, and their metrics."""


class Setup(NamedTuple):
    task: Task
    training: Trainable | None  # None if there is nothing to optimise.
    train_turns: int
    held_out: Mapping[str, Dialogues]
    fingerprint: str


class Family(Protocol):
    """The module `family` of a package in `kgc_jax.tasks`."""

    def set_up(self, config: Config, assets: Path | None) -> Setup:
        """All that training needs. Without `assets`, they are made anew."""

    def load(self, config: Config, assets: Path) -> Task: ...

    def read_splits(self, config: DataConfig) -> Mapping[str, Dialogues]: ...

    def read_file(self, path: Path, conversion: str) -> Dialogues: ...

    def table_scores(self, dialogues: Dialogues, predictions: Sequence[Mapping[str, Any]]) -> TurnScores:
        """The columns of the paper's table, turn by turn, for predictions as they were written."""


def family_of(config: Config) -> Family:
    """Imported on demand, since each has slow imports of its own."""
    return cast(Family, importlib.import_module(f"kgc_jax.tasks.{config.__struct_config__.tag}.family"))
