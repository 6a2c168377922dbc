"""A schedule is data: a list of phases, and a count of how far a run has come."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import msgspec
import numpy as np

from kgc_jax.training import devices
from kgc_jax.training.updates import Params, Update

OptimizerState = dict[str, dict[str, Any]]
"""Adam's state, by update and module."""


@dataclass(frozen=True, eq=False)
class Phase:
    """Epochs that train alike. Phases of one `name` number their epochs on from each other."""

    name: str
    epochs: range
    batch_size: int
    updates: Sequence[Update]
    frozen: bool | None = None  # Whether the encoder is, if the model has one.

    def rng(self, seed: int, epoch: int) -> np.random.Generator:
        """Order, negatives and keys follow from the seed and the position alone, so a resumed run repeats them."""
        return np.random.default_rng([seed, zlib.crc32(self.name.encode()), epoch])

    def start_optimizers(self, params: Params, old: OptimizerState) -> OptimizerState:
        """State for replicated `params`. An Adam that the phase before also ran carries on; others start as zeros."""
        wanted = self.optimizer_shapes(devices.unreplicate_shapes(params))
        return {u: {m: old.get(u, {}).get(m) or devices.zeros(own[m]) for m in own} for u, own in wanted.items()}

    def optimizer_shapes(self, params: Params) -> OptimizerState:
        return {u.name: {m: jax.eval_shape(u.optimizer(m).init, params[m]) for m in u.rates} for u in self.updates}


class Tally(msgspec.Struct):
    """The logs of some steps, summed."""

    sums: dict[str, float] = {}
    count: int = 0

    def add(self, values: Mapping[str, float]) -> None:
        self.sums = {name: self.sums.get(name, 0.0) + value for name, value in values.items()}
        self.count += 1

    def means(self) -> dict[str, float]:
        return {name: total / self.count for name, total in self.sums.items()}


class Progress(msgspec.Struct):
    step: int = 0
    epochs: dict[str, int] = {}  # Those finished, by phase name.
    batch: int = 0  # How many are done of an epoch that is under way.

    # The rest describes the latest epoch, for the log.
    place: dict[str, Any] = {}
    seconds: float = 0.0
    epoch_logs: Tally = msgspec.field(default_factory=Tally)
    recent_logs: Tally = msgspec.field(default_factory=Tally)

    def start_epoch(self, phase: Phase, epoch: int) -> None:
        self.place = {"phase": phase.name, "epoch": epoch}
        if phase.frozen is not None:
            self.place["encoder"] = "frozen" if phase.frozen else "tuned"
        self.seconds, self.epoch_logs, self.recent_logs = 0.0, Tally(), Tally()

    def begun(self) -> dict[str, int]:
        """Epochs by phase name, with one that is under way."""
        return self.epochs | ({self.place["phase"]: self.place["epoch"]} if self.batch else {})

    def remaining(self, phases: Sequence[Phase]) -> list[tuple[Phase, int]]:
        return [(p, epoch) for p in phases for epoch in p.epochs if epoch > self.epochs.get(p.name, 0)]

    def last_phase(self, phases: Sequence[Phase]) -> Phase | None:
        return next((p for p in reversed(phases) if p.epochs and p.epochs[0] <= self.begun().get(p.name, 0)), None)
