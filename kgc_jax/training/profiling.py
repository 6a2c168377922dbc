"""A trace of a few steps, for JAX's profiler."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import jax

from kgc_jax.training.state import State

_TRACED = range(3, 8)  # The first steps compile.


class Profiler:
    """Traces a job's fourth to eighth steps into `folder`, or does nothing without one."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._steps, self._trace = folder, 0, contextlib.ExitStack()

    @contextlib.contextmanager
    def step(self, state: State) -> Iterator[None]:
        if self._folder and self._steps == _TRACED.start:
            self._trace.enter_context(jax.profiler.trace(str(self._folder)))
        yield
        self._steps += 1
        if self._folder and self._steps == _TRACED.stop:
            jax.block_until_ready(state.params)
            self.close()

    def close(self) -> None:
        self._trace.close()
