"""No epoch after the first of its phase compiles anything."""

import jax
import numpy as np
import pytest

from kgc_jax.config.files import SAMPLES, load_config
from kgc_jax.config.keys import flatten, override
from kgc_jax.data.readers.dialogues import read_dialogues
from kgc_jax.tasks.task import family_of
from tests.generation.models import NAMES
from tests.helpers import SHARED, needs

SELECTORS = ["sentnet", "dqmemnn", "hhcn", "sentnet_plus"]


def assert_no_new_shapes(config):
    setup = family_of(config).set_up(config, None)
    phase = [own for own in setup.task.phases if own.epochs and own.name == "mle"][-1]

    def shapes(epoch):
        batches = setup.training.epoch(phase, {}, phase.rng(config.seed, epoch))
        return {tuple(map(np.shape, jax.tree.leaves(own))) for batch in batches for own in batch()}

    first = shapes(phase.epochs.start)
    for later in range(1, 4):
        assert shapes(phase.epochs.start + later) <= first


@pytest.mark.parametrize("name", [name for name in NAMES if name != "seq2seq"])
def test_a_training_encoders_later_batches_have_the_first_epochs_shapes(name, encoder_folder):
    config = load_config(f"{name}{',' if ':' in name else ':'}demo")
    changes = {"model.encoder": str(encoder_folder), "mle.frozen_epochs": 0}
    assert_no_new_shapes(override(config, changes | {"data.context_length": min(config.data.context_length, 64)}))


@pytest.mark.parametrize("name", SELECTORS)
@pytest.mark.parametrize("variant", ["demo", pytest.param("dstc2", marks=needs(SHARED / "dialog_babi"))])
def test_a_selectors_later_batches_have_the_first_epochs_shapes(name, variant):
    config = load_config(f"{name}:{variant}")
    assert_no_new_shapes(override(config, {"data.path": flatten(config)["data.path"] or str(SHARED / "dialog_babi")}))


def test_encoding_other_chosen_sentences_compiles_nothing(task, params, caplog):
    table = task.table(read_dialogues(SAMPLES / "dialogues" / "valid.jsonl"))
    varied = np.arange(len(table))
    task.predictor.encoder(params, table.texts, varied * 0, varied * 0)
    with jax.log_compiles():
        task.predictor.encoder(params, table.texts, varied, varied)
    assert not caplog.records
