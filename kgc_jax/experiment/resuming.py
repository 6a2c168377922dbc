"""What may differ between a run and the command that resumes it."""

from kgc_jax.config.keys import differences
from kgc_jax.config.schema import HOW_TO_RUN, Config
from kgc_jax.errors import UserError
from kgc_jax.experiment.workdir import Workdir
from kgc_jax.training.phases import Progress

_PHASES = ("mle", "dual")


def check_resumable(workdir: Workdir, config: Config, data: str, progress: Progress) -> None:
    advice = "Choose another --workdir for a new run."
    if workdir.manifest().data is None:
        raise UserError(f"{workdir.path} holds imported weights, not a run. {advice}")
    free = {*HOW_TO_RUN, "data.path"}
    for index, name in enumerate(_PHASES):
        followed = any(later in progress.epochs for later in _PHASES[index + 1 :])
        if not followed and getattr(config, name).epochs >= progress.epochs.get(name, 0):
            free.add(f"{name}.epochs")
    changed = {key: values for key, values in differences(workdir.config(), config).items() if key not in free}
    if changed:
        listed = "; ".join(f"{key} was {old}, now {new}" for key, (old, new) in changed.items())
        raise UserError(f"{workdir.path} holds a run with other settings: {listed}. {advice}")
    if workdir.manifest().data != data:
        raise UserError(f"{workdir.path} was trained on other data than data.path={config.data.path}. {advice}")
