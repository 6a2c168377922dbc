"""All that a checkpoint holds, and one step of training on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from kgc_jax.training import devices
from kgc_jax.training.checkpoints import Checkpoints
from kgc_jax.training.phases import OptimizerState, Phase, Progress
from kgc_jax.training.updates import Logs, Params, Update


@dataclass
class State:
    """The arrays are replicated."""

    params: Params
    optimizers: OptimizerState
    progress: Progress
    _spent: dict[Update, Params] = field(default_factory=dict)  # The last gradients, whose memory the next ones take.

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
        spent = self._spent = {update: own for update, own in self._spent.items() if update in phase.updates}
        for number, update in enumerate(phase.updates):
            key = seed, self.progress.step + 1, number
            spent[update], own = update.gradients(self.params, rounds, key, spent.pop(update, None), number == 0)
            self.params, self.optimizers[update.name], own = update.apply(
                self.params, self.optimizers[update.name], spent[update], own
            )
            logs |= {f"{update.name}/{name}": value for name, value in own.items()}
        self.progress.step += 1
        self.progress.batch += 1
        return logs
