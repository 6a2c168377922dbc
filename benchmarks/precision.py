"""What bfloat16 changes in DukeNet with BERT-base: a fine-tuning gradient, and the choices of an untrained model.

python benchmarks/precision.py DIALOGUES

The heads start as similarity, so the choices turn on the encoder's vectors.
"""

import sys
from pathlib import Path

from kgc_jax.cli import process
from kgc_jax.config.files import load_config
from kgc_jax.config.keys import override
from kgc_jax.data.readers.dialogues import read_dialogues

_TURNS = 300


def main(file: str) -> None:
    import jax
    import numpy as np

    from kgc_jax.pretrained.encoder import Encoder
    from kgc_jax.tasks.generation.task import GenerationTask, GenerationTraining
    from kgc_jax.training import devices

    dialogues, gradients, choices = read_dialogues(Path(file)), [], []
    dialogues = dialogues[: np.searchsorted(np.cumsum([len(own.turns) for own in dialogues]), _TURNS) + 1]
    for dtype in ("float32", "bfloat16"):
        changes = {"dtype": dtype, "model.similarity_start": True, "data.response_length": 8}
        config = override(load_config("dukenet"), changes)
        task = GenerationTask(config, Encoder.from_pretrained(config.model.encoder))
        params, tuned = devices.replicate(task.initial_params()), task.phases[1]
        batch = GenerationTraining(task, task.table(dialogues), dialogues).epoch(tuned, params, tuned.rng(0, 0))[0]()
        grads, logs = tuned.updates[0].gradients(params, batch[:1], (0,))
        gradients.append(np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(grads["encoder"])], dtype=float))
        predictions, scores = task.evaluate(params, dialogues)
        choices.append(np.array([prediction.knowledge for prediction in predictions]))
        print(f"{dtype}: loss {float(logs['loss'].sum()):.4f}, Hit@1 {scores['hit@1']:.1f}")
    cosine = np.dot(*gradients) / np.prod(np.linalg.norm(gradients, axis=1))
    print(f"The encoder's gradients have a cosine of {cosine:.4f}.")
    print(f"{(choices[0] == choices[1]).sum()} of {len(choices[0])} choices are the same.")


if __name__ == "__main__":
    process.prepare()
    main(*sys.argv[1:])
