"""A schedule is data: a list of phases, and a count of how far a run has come."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import msgspec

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
    frozen: bool
    updates: Sequence[Update]

    def start_optimizers(self, params: Params, old: OptimizerState) -> OptimizerState:
        """State for replicated `params`. An Adam that the phase before also ran carries on."""

        def state(update: Update, module: str) -> Any:
            kept = old.get(update.name, {})
            return kept[module] if module in kept else devices.parallel(update.optimizer(module).init)(params[module])

        return {u.name: {module: state(u, module) for module in u.rates} for u in self.updates}

    def optimizer_shapes(self, params: Params) -> OptimizerState:
        return {u.name: {m: jax.eval_shape(u.optimizer(m).init, params[m]) for m in u.rates} for u in self.updates}


class Progress(msgspec.Struct):
    step: int = 0
    epochs: dict[str, int] = {}  # Those finished, by phase name.

    def remaining(self, phases: Sequence[Phase]) -> list[tuple[Phase, int]]:
        return [(p, epoch) for p in phases for epoch in p.epochs if epoch > self.epochs.get(p.name, 0)]

    def last_phase(self, phases: Sequence[Phase]) -> Phase | None:
        return next((p for p in reversed(phases) if p.epochs and p.epochs[0] <= self.epochs.get(p.name, 0)), None)
