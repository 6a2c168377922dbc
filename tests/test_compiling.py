"""No epoch after the first of its phase compiles anything."""

import jax
import numpy as np
import pytest

from kgc_jax.config.files import SAMPLES, load_config
from kgc_jax.config.keys import flatten, override
from kgc_jax.data.readers.dialogues import read_dialogues
from kgc_jax.data.splits import read_splits
from kgc_jax.tasks.generation.task import GenerationTask, GenerationTraining
from kgc_jax.tasks.task import family_of
from tests.generation.models import NAMES
from tests.helpers import SHARED, needs, reference_config

SELECTORS = ["sentnet", "dqmemnn", "hhcn", "sentnet_plus"]


def shapes(training, phase, epoch):
    rounds = (own for batch in training.epoch(phase, {}, phase.rng(0, epoch)) for own in batch())
    return {str(jax.tree.map(np.shape, own)) for own in rounds}


def assert_no_new_shapes(config):
    setup = family_of(config).set_up(config, None)
    phase = [own for own in setup.task.phases if own.epochs and own.name == "mle"][-1]
    first, *later = (shapes(setup.training, phase, phase.epochs.start + number) for number in range(4))
    assert set().union(*later) <= first


def test_later_epochs_of_a_training_encoder_need_no_new_shape(encoder):
    config = reference_config({"data.train_pool_size": 8, "tuned_micro_batch_size": 16, "mle.tuned_batch_size": 16})
    task, dialogues = GenerationTask(config, encoder), read_splits(load_config("dukenet:demo").data)["train"]
    training, phase = GenerationTraining(task, task.table(dialogues), dialogues), task.phases[1]
    first, *later = (shapes(training, phase, epoch) for epoch in phase.epochs)
    assert len(first) > 1 and set().union(*later) <= first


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
