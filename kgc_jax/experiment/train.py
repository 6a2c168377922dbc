"""A whole run: start or resume, train every phase, evaluate the best checkpoint."""

import contextlib
import logging
from pathlib import Path

from kgc_jax.config.keys import override
from kgc_jax.config.schema import Config
from kgc_jax.data.prepared import Prepared, prepare
from kgc_jax.data.splits import result_splits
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
    if config.data.path:
        config = override(config, {"data.path": str(Path(config.data.path).expanduser().resolve())})
    resuming = workdir.has_checkpoints()
    encoder = Encoder.load(workdir.encoder) if resuming else Encoder.from_pretrained(config.model.encoder)
    task = GenerationTask(config, encoder)
    data = prepare(config.data, encoder.tokenizer)
    training = GenerationTraining(task, data.train, data.held_out["valid"])
    state = None if resuming else _initial_state(task)

    with workdir.locked():
        if state is None or workdir.has_checkpoints():
            checkpoints = Checkpoints(workdir.checkpoints)
            progress, manifest = checkpoints.progress(), workdir.manifest()
            check_resumable(workdir, config, data.fingerprint, progress)
            workdir.write_config(config)
            if manifest.finished_at == progress.step and not progress.remaining(task.phases):
                log.info("The run in %s is already finished.", folder)
                return manifest.results
            log.info("Resuming from step %d.", progress.step)
            state = _restored_state(task, checkpoints, progress)
        else:
            workdir.create(config, encoder, data.fingerprint)
            workdir.write_splits(data.held_out)
            checkpoints = Checkpoints(workdir.checkpoints)
            if not state.progress.remaining(task.phases):
                state.save(checkpoints, score=0.0)

        log.info("Training in %s on %d device(s): %s.", folder, devices.count(), _sizes(data))
        with contextlib.closing(RunLog(folder, state.progress.step)) as curves:
            loop.run(training, task.phases, state, config, checkpoints, curves)
        manifest = workdir.manifest()
        manifest.finished_at = state.progress.step
        del state, training  # Their memory is needed for the best checkpoint.

        jobs = {name: (data.held_out[name], workdir.results(name)) for name in result_splits(data.held_out)}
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


def _sizes(data: Prepared) -> str:
    held_out = {name: sum(len(dialogue.turns) for dialogue in own) for name, own in data.held_out.items()}
    return ", ".join(f"{turns:,} {name} turns" for name, turns in ({"train": len(data.train)} | held_out).items())
