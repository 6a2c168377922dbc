import json
from operator import itemgetter
from pathlib import Path

import jax
import numpy as np
import pytest

from kgc_jax.cli.main import main
from kgc_jax.config.files import load_config
from kgc_jax.config.keys import override
from kgc_jax.tasks.generation.task import GenerationTraining

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "tests" / "reference" / "dukenet"
EXPECTED = json.loads((REFERENCE / "expected.json").read_text())
SHARED = ROOT.parent / "shared" / "data"  # Other people's data. The tests that need it skip without it.
TINY = {
    "model.decoder_layers": 2,
    "model.decoder_feed_forward": 48,
    "model.dropout": 0,
    "data.titles": False,
    "dtype": "float32",
    "tuned_micro_batch_size": 12,
}


def reference_config(changes=None):
    return override(load_config("dukenet"), TINY | (changes or {}))


def whole_batch(task, phase, params, dialogues):
    """The first batch that training would draw, which holds every turn of a small set."""
    training = GenerationTraining(task, task.table(dialogues), dialogues)
    return training.epoch(phase, params, np.random.default_rng(0))[0]()


def micro_batches(rounds):
    for stacked in jax.device_get(rounds):
        for device in range(jax.local_device_count()):
            yield jax.tree.map(itemgetter(device), stacked)


def gradients(update, params, rounds, seed=0):
    """The whole batch's gradients and logs."""
    return jax.tree.map(lambda x: np.asarray(x).sum(axis=0), update.gradients(params, rounds, (seed, 1, 0)))


def flat(tree):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)])


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def write_lines(path, records):
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), encoding="utf-8")
    return path


def refusal(capsys, arguments):
    """The one message with which a command fails."""
    capsys.readouterr()
    assert main(arguments) == 2
    out, message = capsys.readouterr()
    assert not out and len(message.splitlines()) == 1
    return message


def needs(folder):
    return pytest.mark.skipif(not folder.exists(), reason=f"needs the data set {folder.name}")


def assert_same_predictions(ours, theirs):
    assert [(p.response, p.knowledge, p.tracked) for p in ours] == [
        (p.response, p.knowledge, p.tracked) for p in theirs
    ]
    assert [p.probability for p in ours] == pytest.approx([p.probability for p in theirs], abs=1e-5)
