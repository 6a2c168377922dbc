"""A whole run: start or resume, train every phase, evaluate the best checkpoint."""

import contextlib
import functools
import logging
import os
from collections.abc import Callable
from pathlib import Path

from kgc_jax import stopping
from kgc_jax.config.keys import override
from kgc_jax.config.schema import Config
from kgc_jax.data.splits import result_splits
from kgc_jax.errors import UserError
from kgc_jax.experiment import resuming
from kgc_jax.experiment.evaluate import evaluate_checkpoint
from kgc_jax.experiment.memory import naming_the_remedy
from kgc_jax.experiment.workdir import Workdir
from kgc_jax.metrics.summary import Scores
from kgc_jax.tasks.task import Setup, Task, family_of
from kgc_jax.training import devices, hosts
from kgc_jax.training.checkpoints import Checkpoints
from kgc_jax.training.logs import RunLog
from kgc_jax.training.loop import Loop
from kgc_jax.training.profiling import Profiler
from kgc_jax.training.state import State
from kgc_jax.training.updates import Params

log = logging.getLogger(__name__)


def train(config: Config, folder: str | os.PathLike[str]) -> dict[str, Scores]:
    """The best checkpoint's scores, by split. Nothing is written until data and model have been checked."""
    workdir = Workdir(folder)
    if config.data.path:
        config = override(config, {"data.path": str(Path(config.data.path).expanduser().resolve())})
    with naming_the_remedy(config), contextlib.ExitStack() as stack:
        setup, state = _set_up(workdir, config)
        task, checkpoints = setup.task, Checkpoints(workdir.checkpoints)

        @functools.cache
        def restore(step: int) -> State:
            resuming.check_settings(workdir, config, checkpoints.progress(step))
            return State.restore(checkpoints, step, task.param_shapes, task.phases)

        def claim() -> int | None:
            stack.enter_context(workdir.locked())
            return _open(workdir, setup, checkpoints, restore)

        if (step := hosts.on_leader(claim)) is not None:
            state = restore(step)
            restore.cache_clear()
            if workdir.manifest().finished_at == step and not state.progress.remaining(task.phases):
                log.info("The run in %s is already finished.", workdir.path)
                return workdir.manifest().results
            log.info("Resuming from step %d.", step)
            checkpoints.resume(step)

        assert state is not None
        stack.enter_context(stopping.deferred())
        _optimise(workdir, setup, state, checkpoints)
        step, held_out = state.progress.step, setup.held_out
        setup = setup._replace(training=None)  # Its memory, and the state's, are needed for the best checkpoint.
        del state
        jobs = {name: (held_out[name], workdir.results(name)) for name in result_splits(held_out)}
        results = evaluate_checkpoint(task, checkpoints, "best", jobs)
        hosts.on_leader(lambda: workdir.finish(step, results))
        return results


def _set_up(workdir: Workdir, config: Config) -> tuple[Setup, State | None]:
    """The task with its data, and its first state unless the run has begun."""
    hosts.on_leader(workdir.check_is_ours)
    family = family_of(config)
    if hosts.on_leader(workdir.has_checkpoints):
        resuming.check_settings(workdir, config)
        return family.set_up(config, workdir.assets), None
    if not config.init_from:
        setup = family.set_up(config, None)
        return setup, State.start(setup.task.initial_params())
    source = Workdir.find(config.init_from)
    resuming.check_warm_start(source, config)
    setup = family.set_up(config, source.assets)
    return setup, State.start(_borrowed_params(source, setup.task))


def _borrowed_params(source: Workdir, task: Task) -> Params:
    if not task.param_shapes:
        raise UserError("This model has no weights, so init_from does not apply to it.")
    step, params = source.weights().params("best", task.param_shapes)
    log.info("Starting from the weights of step %d in %s.", step, source.path)
    return params


def _open(workdir: Workdir, setup: Setup, checkpoints: Checkpoints, restore: Callable[[int], State]) -> int | None:
    """Create the workdir; or check that its run is this one, and give the step to go on from."""
    config = setup.task.config
    if not workdir.has_checkpoints():
        workdir.create(setup.task, setup.fingerprint)
        workdir.write_splits(setup.held_out)
        return None
    resuming.check_data(workdir, config, setup.fingerprint)
    step = resuming.latest_sound(checkpoints, restore)
    workdir.write_config(config)
    return step


def _optimise(workdir: Workdir, setup: Setup, state: State, checkpoints: Checkpoints) -> None:
    task, config = setup.task, setup.task.config
    held_out = {name: sum(len(dialogue.turns) for dialogue in own) for name, own in setup.held_out.items()}
    sizes = ", ".join(f"{turns:,} {name} turns" for name, turns in ({"train": setup.train_turns} | held_out).items())
    log.info("Training in %s on %d device(s): %s.", workdir.path, devices.count(), sizes)
    with (
        contextlib.closing(RunLog(workdir.path, state.progress.step)) as curves,
        contextlib.closing(Profiler(workdir.path / "tensorboard" if config.profile else None)) as profiler,
    ):
        if setup.training:
            Loop(setup.training, task.phases, state, config, checkpoints, curves, profiler).run()
        state.save(checkpoints)  # If there were no epochs, nothing has been saved yet.
        checkpoints.wait()
