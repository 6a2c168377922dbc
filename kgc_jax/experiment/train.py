"""A whole run: start or resume, train every phase, evaluate the best checkpoint."""

import contextlib
import logging
from pathlib import Path

from kgc_jax.config.keys import override
from kgc_jax.config.schema import Config
from kgc_jax.data.splits import Splits, fingerprint, read_splits, result_splits
from kgc_jax.errors import UserError
from kgc_jax.experiment.evaluate import evaluate_checkpoint
from kgc_jax.experiment.resuming import check_resumable
from kgc_jax.experiment.workdir import Workdir
from kgc_jax.metrics.scores import Scores
from kgc_jax.pretrained.encoder import Encoder
from kgc_jax.tasks.generation.task import GenerationTask, GenerationTraining
from kgc_jax.training import devices, loop
from kgc_jax.training.checkpoints import Checkpoints
from kgc_jax.training.logs import RunLog
from kgc_jax.training.phases import Progress

log = logging.getLogger(__name__)


def train(config: Config, folder: Path) -> dict[str, Scores]:
    """The best checkpoint's scores, by split. Nothing is written until data and encoder have been checked."""
    workdir = Workdir(folder)
    workdir.check_is_ours()
    splits = read_splits(config.data)
    if "train" not in splits:
        raise UserError(f"{config.data.path}: the folder has no train.jsonl or train.json.")
    config = override(config, {"data.path": str(Path(config.data.path).expanduser().resolve())})
    resuming = workdir.has_checkpoints()
    encoder = Encoder.load(workdir.encoder) if resuming else Encoder.from_pretrained(config.model.encoder)
    task = GenerationTask(config, encoder)
    training = GenerationTraining(task, splits["train"], splits["valid"])
    state = None if resuming else _initial_state(task)

    with workdir.locked():
        if state is None or workdir.has_checkpoints():
            checkpoints = Checkpoints(workdir.checkpoints)
            progress, manifest = checkpoints.progress(), workdir.manifest()
            check_resumable(workdir, config, fingerprint(splits), progress)
            workdir.write_config(config)
            if manifest.finished_at == progress.step and not progress.remaining(task.phases):
                log.info("The run in %s is already finished.", folder)
                return manifest.results
            log.info("Resuming from step %d.", progress.step)
            state = _restored_state(task, checkpoints, progress)
        else:
            workdir.create(config, encoder, fingerprint(splits))
            workdir.write_splits(splits)
            checkpoints = Checkpoints(workdir.checkpoints)
            if not state.progress.remaining(task.phases):
                state.save(checkpoints, score=0.0)

        log.info("Training in %s on %d device(s): %s.", folder, devices.count(), _sizes(splits))
        with contextlib.closing(RunLog(folder, state.progress.step)) as curves:
            loop.run(training, task.phases, state, config, checkpoints, curves)
        manifest = workdir.manifest()
        manifest.finished_at = state.progress.step
        del state, training  # Their memory is needed for the best checkpoint.

        jobs = {name: (splits[name], workdir.results(name)) for name in result_splits(splits)}
        manifest.results = evaluate_checkpoint(task, checkpoints, "best", jobs)
        workdir.write_manifest(manifest)
        return manifest.results


def _initial_state(task: GenerationTask) -> loop.State:
    return loop.State(devices.replicate(task.initial_params()), {}, Progress())


def _restored_state(task: GenerationTask, checkpoints: Checkpoints, progress: Progress) -> loop.State:
    params = checkpoints.arrays(progress.step, "params", task.param_shapes)
    phase = progress.last_phase(task.phases)
    optimizers = checkpoints.arrays(progress.step, "optimizers", phase.optimizer_shapes(params)) if phase else {}
    return loop.State(*devices.replicate((params, optimizers)), progress)


def _sizes(splits: Splits) -> str:
    return ", ".join(f"{sum(len(d.turns) for d in own):,} {name} turns" for name, own in splits.items())
