"""Every generation model but DukeNet, tiny. Run as a script, it prints their gradients on this process's devices."""

import functools
import json
import sys

import jax
import numpy as np

from kgc_jax.config.files import load_config
from kgc_jax.config.keys import flatten, override
from kgc_jax.data.readers.dialogues import read_dialogues
from kgc_jax.pretrained.encoder import Encoder
from kgc_jax.tasks.generation.task import GenerationTask
from kgc_jax.training import devices
from tests.helpers import REFERENCE, flat, gradients, whole_batch

NAMES = ["seq2seq", "transformer", "memnet", "postks", "tmemnet", "postks:bert", "tmemnet:bert", "skt", "dukenet_plus"]
SIZES = {
    "model.width": 24,
    "model.decoder_layers": 1,
    "model.decoder_feed_forward": 32,
    "model.dropout": 0,
    "model.bow_epochs": 0,
    "model.history": 3,
    "model.copy_bonus": 0,
    "data.titles": False,
    "data.knowledge_length": 34,
    "data.response_length": 24,
    "mle.epochs": 1,
    "mle.frozen_epochs": 1,
    "mle.batch_size": 12,
    "mle.warm_up_steps": 0,
    "mle.decay": "none",
    "clip_norm": 10,
    "dtype": "float32",
} | {f"mle.{part}_rate": 0.02 for part in ("encoder", "selector", "decoder")}


def settings(name, folder):
    keys = flatten(load_config(name))
    own = {"model.encoder": str(folder), "data.context_length": min(keys["data.context_length"], 64)}
    return {key: value for key, value in (SIZES | own).items() if key in keys}


@functools.cache
def build(name, folder):
    """The task, and its first parameters on the host."""
    config = override(load_config(name), settings(name, folder) | ({"mle.batch_size": 4} if name == "skt" else {}))
    task = GenerationTask(config, Encoder.from_pretrained(str(folder)))
    task.train = task.table(read_dialogues(REFERENCE / "dialogues.jsonl"))
    return task, jax.device_get(task.initial_params())


def last_phase(task):
    return [phase for phase in task.phases if phase.epochs][-1]


def step(name, folder, dialogues):
    task, params = build(name, folder)
    phase, params = last_phase(task), devices.replicate(params)
    return gradients(phase.updates[0], params, whole_batch(task, phase, params, dialogues))


def summary(name, folder):
    grads, logs = step(name, folder, read_dialogues(REFERENCE / "dialogues.jsonl"))
    probe = np.random.default_rng(0).standard_normal((3, len(flat(grads))))
    return [*map(float, logs.values()), *(probe @ flat(grads)).tolist()]


if __name__ == "__main__":
    print(json.dumps({name: summary(name, sys.argv[1]) for name in NAMES}))
