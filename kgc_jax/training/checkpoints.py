"""Orbax checkpoints, one folder a step. The best and the last are kept."""

from operator import itemgetter
from pathlib import Path
from typing import Any

import jax
import msgspec
import numpy as np
import orbax.checkpoint as ocp

from kgc_jax.errors import UserError, brief
from kgc_jax.training.phases import OptimizerState, Progress
from kgc_jax.training.updates import Params


class Checkpoints:
    """Arrays are stored as plain NumPy, so any number of devices can restore them."""

    def __init__(self, folder: Path, read_only: bool = False) -> None:
        policies, score = ocp.checkpoint_managers, itemgetter("score")
        options = ocp.CheckpointManagerOptions(
            best_fn=score,
            preservation_policy=policies.AnyPreservationPolicy(
                [policies.LatestN(n=1), policies.BestN(get_metric_fn=score, n=1)]
            ),
            enable_async_checkpointing=False,
            create=not read_only,
            cleanup_tmp_directories=not read_only,
        )
        self._folder = folder
        self._manager = ocp.CheckpointManager(folder.resolve(), options=options)

    def save(self, progress: Progress, score: float, params: Params, optimizers: OptimizerState) -> None:
        items = {
            "params": ocp.args.StandardSave(params),
            "progress": ocp.args.JsonSave(msgspec.to_builtins(progress)),
        }
        if optimizers:
            items["optimizers"] = ocp.args.StandardSave(optimizers)
        self._manager.save(progress.step, args=ocp.args.Composite(**items), metrics={"score": score}, force=True)

    def find(self, which: str) -> int:
        """The step that `best`, `last` or a number names."""
        steps = sorted(self._manager.all_steps())
        if not steps:
            raise UserError(f"{self._folder}: there is no checkpoint yet.")
        known = {"best": self._manager.best_step(), "last": steps[-1]} | {str(step): step for step in steps}
        if (step := known.get(which)) is None:
            raise UserError(f"There is no checkpoint {which}. Choose from: {', '.join(known)}.")
        return step

    def progress(self) -> Progress:
        """That of the last checkpoint."""
        return msgspec.convert(self._restore(self.find("last"), "progress", ocp.args.JsonRestore()), Progress)

    def arrays(self, step: int, item: str, shapes: Any) -> Any:
        """The item `params` or `optimizers`, which must be a tree like `shapes`."""
        template = jax.tree.map(lambda x: np.empty(x.shape, x.dtype), shapes)
        return self._restore(step, item, ocp.args.StandardRestore(template))

    def _restore(self, step: int, item: str, how: ocp.args.CheckpointArgs) -> Any:
        try:
            return self._manager.restore(step, args=ocp.args.Composite(**{item: how}))[item]
        except Exception as error:  # Orbax and TensorStore report a damaged file under many types.
            raise UserError(f"{self._folder / str(step)}: the checkpoint cannot be read: {brief(error)}") from error
