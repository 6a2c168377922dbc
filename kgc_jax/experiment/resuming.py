"""Going on from a run's checkpoints, or starting from another run's weights."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from kgc_jax.config.keys import differences
from kgc_jax.config.schema import HOW_TO_RUN, Config
from kgc_jax.errors import UserError
from kgc_jax.experiment.workdir import Workdir
from kgc_jax.training.checkpoints import CheckpointError, Checkpoints
from kgc_jax.training.phases import Progress
from kgc_jax.training.state import State

log = logging.getLogger(__name__)

_PHASES = ("mle", "dual")
_ADVICE = "Choose another --workdir for a new run."
_NOT_ARCHITECTURE = (
    "model.dropout",
    "model.similarity_start",
    "model.bow_epochs",
    "model.copy_bonus",
    "model.vectors",
    "model.update_vectors",
)


def check_settings(workdir: Workdir, config: Config, progress: Progress | None = None) -> None:
    """Without `progress`, any number of epochs passes."""
    if workdir.manifest().data is None:
        raise UserError(f"{workdir.path} holds imported or exported weights, not a run. {_ADVICE}")
    changed = {k: v for k, v in differences(workdir.config(), config).items() if k not in (*HOW_TO_RUN, "data.path")}
    begun = progress.begun() if progress else {}
    for index, name in enumerate(_PHASES):
        followed = any(later in begun for later in _PHASES[index + 1 :])
        if (key := f"{name}.epochs") in changed and not followed and changed[key][1] >= begun.get(name, 0):
            del changed[key]
    if changed:
        raise UserError(f"{workdir.path} holds a run with other settings: {_listed(changed)}. {_ADVICE}")


def check_data(workdir: Workdir, config: Config, fingerprint: str) -> None:
    if workdir.manifest().data != fingerprint:
        raise UserError(f"{workdir.path} was trained on other data than data.path={config.data.path}. {_ADVICE}")


def check_warm_start(source: Workdir, config: Config) -> None:
    changed = {
        key: values
        for key, values in differences(source.config(), config).items()
        if key.startswith(("family", "model.", "data.line_length")) and key not in _NOT_ARCHITECTURE
    }
    if len({Path(name).name for name in changed.get("model.encoder", ())}) == 1:  # An export names no folder.
        del changed["model.encoder"]
    if changed:
        raise UserError(f"init_from={source.path} holds another model: {_listed(changed)}.")


def latest_sound(checkpoints: Checkpoints, restore: Callable[[int], State]) -> int:
    """The last step whose checkpoint can be read whole."""
    *earlier, step = checkpoints.steps()
    while True:
        try:
            restore(step)
            return step
        except CheckpointError as error:
            if not earlier:
                raise UserError(f"{error} No earlier one is left; remove it to start the run again.") from None
            step = earlier.pop()
            log.warning("WARNING: %s\nFalling back to step %d; the steps since will be repeated.", error, step)


def _listed(changed: Mapping[str, tuple[Any, Any]]) -> str:
    return "; ".join(f"{key} was {old}, now {new}" for key, (old, new) in changed.items())
