"""The one training loop: run what is left of the schedule, saving by time and by epoch, and validating."""

import contextlib
import logging
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from kgc_jax.config.schema import Config
from kgc_jax.errors import UserError
from kgc_jax.progress import track
from kgc_jax.stopping import Stopped
from kgc_jax.training import devices, hosts
from kgc_jax.training.checkpoints import Checkpoints
from kgc_jax.training.logs import RunLog
from kgc_jax.training.phases import Phase, Tally
from kgc_jax.training.profiling import Profiler
from kgc_jax.training.state import State
from kgc_jax.training.updates import Logs, Params

log = logging.getLogger(__name__)

Batch = Callable[[], Sequence[Any]]
"""Builds a batch when it is needed: a list of rounds, each with one micro-batch a device."""


class Trainable(Protocol):
    """A model with its training and validation data."""

    def epoch(self, phase: Phase, params: Params, rng: np.random.Generator) -> Sequence[Batch]: ...

    def validate(self, params: Params) -> Mapping[str, float | None]: ...


@dataclass
class Loop:
    task: Trainable
    phases: Sequence[Phase]
    state: State
    config: Config
    checkpoints: Checkpoints
    curves: RunLog
    profiler: Profiler
    _unread: deque[tuple[int, Logs]] = field(default_factory=deque)
    _saved_at: float = field(default_factory=time.monotonic)

    def run(self) -> None:
        progress = self.state.progress
        try:
            if progress.step and not progress.batch and progress.step not in self.checkpoints.scores():
                self._validate()
            for phase, epoch in progress.remaining(self.phases):
                self._train(phase, epoch)
                self._validate()
        except Stopped:
            if progress.step:
                self._save()
                log.info("Stopping at step %d, which is being saved.", progress.step)
            hosts.on_leader(self.checkpoints.wait)
            raise
        except Exception:
            with contextlib.suppress(UserError, OSError):  # The first fault is the one to report.
                self.checkpoints.wait()
            raise

    def _train(self, phase: Phase, epoch: int) -> None:
        state, progress, started = self.state, self.state.progress, time.monotonic()
        left = self.task.epoch(phase, state.params, phase.rng(self.config.seed, epoch))[progress.batch :]
        state.optimizers = phase.start_optimizers(state.params, state.optimizers)
        if not progress.batch:
            progress.start_epoch(phase, epoch)
        for batch in track(left, f"{phase.name} epoch {epoch}", len(left)):
            if progress.batch and time.monotonic() - self._saved_at >= self.config.checkpoint_seconds:
                self._save()
            with self.profiler.step(self.state):
                logs = state.advance(phase, batch(), self.config.seed)
            # Logs are read a step late, so the next batch is built and queued while the devices work.
            self._read_logs()
            self._unread.append((progress.step, logs))
            progress.seconds, started = progress.seconds + time.monotonic() - started, time.monotonic()
        self._read_logs()
        progress.seconds += time.monotonic() - started
        progress.epochs[phase.name], progress.batch = epoch, 0
        self._save()

    def _validate(self) -> None:
        progress, started = self.state.progress, time.monotonic()
        scores = self.task.validate(self.state.params)
        timing = {"seconds": progress.seconds, "valid_seconds": time.monotonic() - started, "devices": devices.count()}
        valid = {f"valid/{name}": value for name, value in scores.items()}
        self.curves.write("epoch", progress.step, progress.place | timing | progress.epoch_logs.means() | valid)
        self.curves.flush()
        gains = ((scores.get(name) or 0.0) * (-1 if name == "perplexity" else 1) for name in self.config.best_by)
        self.checkpoints.wait(score=sum(gains))

        shown = [name for name in dict.fromkeys((*self.config.best_by, "perplexity")) if scores.get(name) is not None]
        log.info(
            "%s epoch %d: valid %s (%.0f s; %d more to go)",
            progress.place["phase"],
            progress.place["epoch"],
            ", ".join(f"{name} {scores[name]:.1f}" for name in shown),
            timing["seconds"] + timing["valid_seconds"],
            len(progress.remaining(self.phases)),
        )

    def _read_logs(self) -> None:
        progress = self.state.progress
        while self._unread:
            step, logs = self._unread.popleft()
            values = {name: float(value) for name, value in devices.unreplicate(logs).items()}
            for name, value in values.items():
                if not np.isfinite(value):
                    raise UserError(
                        f"{name} is {value} at step {step}. The checkpoints are untouched; try lower rates."
                    )
            progress.epoch_logs.add(values)
            progress.recent_logs.add(values)
            if step % self.config.log_every == 0:
                self.curves.write("step", step, progress.place | progress.recent_logs.means())
                progress.recent_logs = Tally()

    def _save(self) -> None:
        """Only once every step so far is known to be finite, and is in the log."""
        self._read_logs()
        self.curves.flush()
        self.state.save(self.checkpoints)
        self._saved_at = time.monotonic()
