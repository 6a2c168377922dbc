"""Seconds per turn for each kind of epoch of a config, and for evaluation, without compilation.

python benchmarks/seconds_per_turn.py dukenet DIALOGUES.json
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from kgc_jax.cli import process


def main(choice: str, file: str) -> None:
    import jax
    import numpy as np

    from kgc_jax.config.files import load_config
    from kgc_jax.data.readers.dialogues import read_dialogues
    from kgc_jax.pretrained.encoder import Encoder
    from kgc_jax.tasks.generation.task import GenerationTask, GenerationTraining
    from kgc_jax.training.phases import Phase
    from kgc_jax.training.state import State

    config, dialogues = load_config(choice), read_dialogues(Path(file))
    task = GenerationTask(config, Encoder.from_pretrained(config.model.encoder))
    state = State.start(task.initial_params())
    turns = len(task.table(dialogues))

    def per_turn(job: Callable[[], object]) -> float:
        started = time.perf_counter()
        jax.block_until_ready(job())
        return (time.perf_counter() - started) / turns

    def epoch(training: GenerationTraining, phase: Phase) -> object:
        batches = training.epoch(phase, state.params, np.random.default_rng(0))
        return [state.advance(phase, batch(), config.seed) for batch in batches], state.params

    print(f"{turns} turns on {jax.devices()}, jax {jax.__version__}")
    # The decoder is still untrained, so it writes to the length limit.
    evaluation = [per_turn(partial(task.evaluate, state.params, dialogues)) for _ in range(2)][-1]
    whole = 0.0
    for phase in filter(lambda phase: phase.epochs, task.phases):
        state.optimizers = phase.start_optimizers(state.params, state.optimizers)
        epoch(GenerationTraining(task, task.table(dialogues), dialogues), phase)
        job = partial(epoch, GenerationTraining(task, task.table(dialogues), dialogues), phase)
        first, later = per_turn(job), per_turn(job)
        whole += first + later * (len(phase.epochs) - 1)
        print(f"{phase.name}, {'frozen' if phase.frozen else 'tuned'}: first epoch {first:.3f}, later ones {later:.3f}")
    print(f"whole schedule: {whole:.2f}\nevaluation: {evaluation:.3f}")


if __name__ == "__main__":
    process.prepare()  # Before JAX is imported, as the commands do.
    main(*sys.argv[1:])
