"""The one training loop: run the epochs that are left, validating and saving after each."""

import logging
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from kgc_jax.config.schema import Config
from kgc_jax.errors import UserError
from kgc_jax.progress import track
from kgc_jax.training import devices
from kgc_jax.training.checkpoints import Checkpoints
from kgc_jax.training.logs import RunLog
from kgc_jax.training.phases import OptimizerState, Phase, Progress
from kgc_jax.training.updates import Logs, Params

log = logging.getLogger(__name__)


class Trainable(Protocol):
    """A model with its training and validation data."""

    def epoch(self, phase: Phase, params: Params, rng: np.random.Generator) -> tuple[int, Iterator[Sequence[Any]]]:
        """The number of batches, and the batches: each a list of rounds with one micro-batch a device."""

    def validate(self, params: Params) -> Mapping[str, float | None]: ...


@dataclass
class State:
    """All that a checkpoint holds. The arrays are replicated."""

    params: Params
    optimizers: OptimizerState
    progress: Progress

    def save(self, checkpoints: Checkpoints, score: float) -> None:
        checkpoints.save(self.progress, score, *devices.unreplicate((self.params, self.optimizers)))


def run(
    task: Trainable,
    phases: Sequence[Phase],
    state: State,
    config: Config,
    checkpoints: Checkpoints,
    curves: RunLog,
) -> None:
    remaining = state.progress.remaining(phases)
    for count, (phase, epoch) in enumerate(remaining, start=1):
        started = time.perf_counter()
        where = {"phase": phase.name, "epoch": epoch, "encoder": "frozen" if phase.frozen else "tuned"}
        title = f"{phase.name} epoch {epoch}"
        state.optimizers = phase.start_optimizers(state.params, state.optimizers)
        # Order, negatives and keys follow from the seed and the position alone, so a resumed run repeats them.
        rng = np.random.default_rng([config.seed, zlib.crc32(phase.name.encode()), epoch])
        length, batches = task.epoch(phase, state.params, rng)

        history = []
        for step, logs in track(devices.one_behind(steps(phase, state, batches, config.seed)), title, length):
            history.append(_finite(logs, step))
            if step % config.log_every == 0:
                curves.write("step", step, where | _mean(history[-config.log_every :]))
        trained = time.perf_counter()

        scores = task.validate(state.params)
        timing = {"seconds": trained - started, "valid_seconds": time.perf_counter() - trained}
        valid = {f"valid/{name}": value for name, value in scores.items()}
        curves.write(
            "epoch",
            state.progress.step,
            where | timing | {"devices": devices.count()} | _mean(history) | valid,
        )
        state.progress.epochs[phase.name] = epoch
        state.save(checkpoints, sum(scores.get(name) or 0.0 for name in config.best_by))

        shown = [name for name in (*config.best_by, "perplexity") if scores.get(name) is not None]
        summary = ", ".join(f"{name} {scores[name]:.1f}" for name in shown)
        seconds, left = time.perf_counter() - started, len(remaining) - count
        log.info("%s: valid %s (%.0f s; %d more to go)", title, summary, seconds, left)


def steps(phase: Phase, state: State, batches: Iterable[Sequence[Any]], seed: int) -> Iterator[tuple[int, Logs]]:
    """Start each batch's updates, in order. Each sees the parameters that the one before left."""
    for rounds in batches:
        state.progress.step += 1
        logs: Logs = {}
        for number, update in enumerate(phase.updates):
            state.params, state.optimizers[update.name], own = update(
                state.params, state.optimizers[update.name], rounds, (seed, state.progress.step, number)
            )
            logs |= {f"{update.name}/{name}": value for name, value in own.items()}
        yield state.progress.step, logs


def _finite(logs: Logs, step: int) -> dict[str, float]:
    values = {name: float(value) for name, value in devices.unreplicate(logs).items()}
    for name, value in values.items():
        if not np.isfinite(value):
            raise UserError(f"{name} is {value} at step {step}. The checkpoints are untouched; try lower rates.")
    return values


def _mean(history: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([values[name] for values in history])) for name in history[0]}
