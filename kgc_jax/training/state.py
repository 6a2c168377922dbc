"""All that a checkpoint holds, and one step of training on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from kgc_jax.training import devices
from kgc_jax.training.checkpoints import Checkpoints
from kgc_jax.training.phases import OptimizerState, Phase, Progress
from kgc_jax.training.updates import Logs, Params


@dataclass
class State:
    """The arrays are replicated."""

    params: Params
    optimizers: OptimizerState
    progress: Progress

    @classmethod
    def start(cls, params: Params) -> Self:
        return cls(devices.replicate(params), {}, Progress())

    @classmethod
    def restore(cls, checkpoints: Checkpoints, step: int, shapes: Params, phases: Sequence[Phase]) -> Self:
        """`phases` must be those that the checkpoint was trained under, as far as it has come."""
        progress = checkpoints.progress(step)
        phase = progress.last_phase(phases)
        params = checkpoints.arrays(step, "params", shapes)
        optimizers = checkpoints.arrays(step, "optimizers", phase.optimizer_shapes(shapes) if phase else {})
        return cls(*devices.replicate((params, optimizers)), progress)

    def save(self, checkpoints: Checkpoints) -> None:
        checkpoints.save(self.progress, *devices.unreplicate((self.params, self.optimizers)))

    def advance(self, phase: Phase, rounds: Sequence[Any], seed: int) -> Logs:
        """Start a batch's updates, in order. Each sees the parameters that the one before left.

        A signal can stop only the first, and only before it has changed anything.
        """
        logs: Logs = {}
        for number, update in enumerate(phase.updates):
            self.params, self.optimizers[update.name], own = update(
                self.params, self.optimizers[update.name], rounds, (seed, self.progress.step + 1, number), number == 0
            )
            logs |= {f"{update.name}/{name}": value for name, value in own.items()}
        self.progress.step += 1
        self.progress.batch += 1
        return logs
