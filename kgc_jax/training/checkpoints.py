"""Orbax checkpoints, one folder a step, and the validation scores that say which is the best."""

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import msgspec
import numpy as np
import orbax.checkpoint as ocp
from etils import epath

from kgc_jax.data.json_file import read_json, write_json
from kgc_jax.data.text_file import any_path, children, is_local
from kgc_jax.errors import UserError, brief
from kgc_jax.training import hosts
from kgc_jax.training.phases import OptimizerState, Progress
from kgc_jax.training.updates import Params


class CheckpointError(UserError):
    """A checkpoint cannot be read, or cannot be written."""


class Checkpoints:
    """Arrays are stored as plain NumPy, so any layout of devices can restore them. Any process reads by itself;
    on all but the leader, writing does nothing.

    A checkpoint never changes. Its score comes later and is kept beside it, so saving overlaps with validation.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = any_path(folder)
        self._sound: list[int] = []  # The steps that this job has resumed from or saved.

    def steps(self) -> list[int]:
        """A folder is given its step's name, or on an object store a marker, only once it is complete."""
        folders = (path for path in children(self._folder) if path.name.isdecimal())
        return sorted(int(path.name) for path in folders if is_local(path) or (path / "commit_success.txt").exists())

    def scores(self) -> dict[int, float]:
        file = self._folder / "scores.json"
        return read_json(file, dict[int, float]) if file.exists() else {}

    def find(self, which: str) -> int:
        """The step that `best`, `last` or a number names. The later of two wins a tie."""
        scores, steps = self.scores(), self.steps()
        if not steps:
            raise UserError(f"{self._folder}: there is no checkpoint yet.")
        best = max(reversed(steps), key=lambda step: scores.get(step, -np.inf))
        known = {"best": best, "last": steps[-1]} | {str(step): step for step in steps}
        if which not in known:
            raise UserError(f"There is no checkpoint {which}. Choose from: {', '.join(known)}.")
        return known[which]

    def params(self, which: str, shapes: Params) -> tuple[int, Params]:
        """A job that is still training may remove the checkpoint while it is read; its successor is read then."""
        step = hosts.on_leader(lambda: self.find(which))
        try:
            return step, self.arrays(step, "params", shapes)
        except CheckpointError:
            if jax.process_count() > 1 or self.find(which) == step:
                raise
        return self.params(which, shapes)

    def progress(self, step: int) -> Progress:
        with self._reporting(step, "read"):
            return msgspec.json.decode(self._restore(step, "progress", np.empty(0, np.uint8)).tobytes(), type=Progress)

    def arrays(self, step: int, item: str, shapes: Any) -> Any:
        """The item `params` or `optimizers`, which must be a tree like `shapes`."""
        if not jax.tree.leaves(shapes):
            return shapes
        with self._reporting(step, "read"):
            arrays = self._restore(step, item, jax.tree.map(lambda x: np.empty(0, x.dtype), shapes))
            if jax.tree.map(np.shape, arrays) != jax.tree.map(lambda x: x.shape, shapes):
                raise ValueError("its arrays do not have the model's shapes")
            return arrays

    def resume(self, step: int) -> None:
        """Go on from `step`. Later checkpoints are damaged; they stay until a new one is safe."""
        self._sound = [step]
        if hosts.is_leader():
            write_json(self._folder / "scores.json", {s: v for s, v in self.scores().items() if s <= step})

    def save(self, progress: Progress, params: Params, optimizers: OptimizerState) -> None:
        """Copy the arrays, and write them in the background."""
        if not hosts.is_leader() or progress.step in self._sound:
            return
        self.wait()
        position = np.frombuffer(msgspec.json.encode(progress), np.uint8)
        tree = {"params": params, "optimizers": optimizers, "progress": position}
        self._sound.append(progress.step)
        with self._reporting(progress.step, "written"):
            self._orbax.save(self._folder / str(progress.step), args=ocp.args.PyTreeSave(tree), force=True)

    def wait(self, score: float | None = None) -> None:
        """Let the last save finish, and give it a score. The last two checkpoints and the best are kept."""
        if not (hosts.is_leader() and self._sound):
            return
        with self._reporting(self._sound[-1], "written"):
            self._orbax.wait_until_finished()
        if score is not None:
            write_json(self._folder / "scores.json", self.scores() | {self._sound[-1]: score})
        if len(self._sound) > 1:
            kept = {str(step) for step in (*self._sound[-2:], self.find("best"))}
            for path in children(self._folder):
                if re.fullmatch(r"\d+(\.orbax-.*)?", path.name) and path.name not in kept:
                    epath.Path(path).rmtree()

    @functools.cached_property
    def _orbax(self) -> ocp.AsyncCheckpointer:
        me = jax.process_index()
        alone = ocp.options.MultiprocessingOptions(me, {me}, barrier_sync_key_prefix=f"process{me}")
        return ocp.AsyncCheckpointer(
            # With OCDBT, Orbax writes an unreadable checkpoint if the path holds brackets.
            ocp.PyTreeCheckpointHandler(use_ocdbt=False, multiprocessing_options=alone),
            multiprocessing_options=alone,
            async_options=ocp.options.AsyncOptions(create_directories_asynchronously=False),
        )

    def _restore(self, step: int, item: str, template: Any) -> Any:
        how = ocp.args.PyTreeRestore({item: template}, partial_restore=True)
        return self._orbax.restore(self._folder / str(step), args=how)[item]

    @contextlib.contextmanager
    def _reporting(self, step: int, verb: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Orbax and TensorStore report faults under many types.
            cause = f"the checkpoint cannot be {verb}: {brief(error)}"
            raise CheckpointError(f"{self._folder / str(step)}: {cause}") from error
