"""What holds for every generation model."""

import copy
import json
import os
import subprocess
import sys

import numpy as np
import pytest

from kgc_jax.api import Model
from kgc_jax.data.dialogue import Passage, Turn
from kgc_jax.metrics.overlap import normalise
from kgc_jax.training import devices
from kgc_jax.training.state import State
from tests.generation.models import NAMES, build, last_phase, summary
from tests.helpers import ROOT, assert_same_predictions, whole_batch

pytestmark = pytest.mark.xdist_group("generation")


@pytest.mark.parametrize("name", NAMES)
def test_it_overfits_a_tiny_set(encoder_folder, dialogues, name):
    task, params = build(name, encoder_folder)
    state, phase = State.start(copy.deepcopy(params)), last_phase(task)
    state.optimizers = phase.start_optimizers(state.params, {})
    batch = whole_batch(task, phase, state.params, dialogues)
    for _ in range(120):
        state.advance(phase, batch, 0)
    predictions, turns = task.predict(state.params, dialogues), [turn for own in dialogues for turn in own.turns]
    same = [normalise(p.response)[:8] == normalise(t.response)[:8] for p, t in zip(predictions, turns, strict=True)]
    assert sum(same) >= 10
    if task.model.reads.labels:
        assert sum(p.knowledge in t.right_choices for p, t in zip(predictions, turns, strict=True)) >= 11


@pytest.mark.parametrize("name", [*NAMES, "bm25", "cosine"])
def test_no_label_own_response_or_later_turn_reaches_a_prediction(encoder_folder, dialogues, name):
    task, params = build(name, encoder_folder)
    params = devices.replicate(params)
    expected, changed = task.predict(params, dialogues), copy.deepcopy(dialogues)
    for turn in (turn for dialogue in changed for turn in dialogue.turns):
        turn.gold = []
    assert task.predict(params, changed) == expected

    first = changed[0].turns
    first[1].response = "the king of the moon"
    first[2] = Turn(query="bees", response="honey", knowledge=[Passage(sentences=["bees make honey", "tea"])])
    predictions = task.predict(params, changed)
    assert_same_predictions(predictions[:2], expected[:2])
    assert predictions[2] != expected[2]


@pytest.mark.parametrize("name", ["memnet", "postks:bert", "skt", "dukenet_plus", "bm25"])
def test_a_reply_in_a_conversation_is_the_one_that_evaluation_gives(encoder_folder, dialogues, name):
    model, dialogue = Model(*build(name, encoder_folder)), dialogues[0]
    knowledge, history = model.read(dialogue.knowledge), [(turn.query, turn.response) for turn in dialogue.turns]
    replies = [model.reply(query, history[:number], knowledge) for number, (query, _) in enumerate(history)]
    assert_same_predictions(replies, model.predict(dialogues)[: len(history)])


def test_four_devices_give_what_one_does(encoder_folder):
    command = [sys.executable, "-m", "tests.generation.models", encoder_folder]
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4", "PYTEST_XDIST_WORKER": "devices"}
    four = json.loads(subprocess.check_output(command, cwd=ROOT, env=environment))
    for name in NAMES:
        np.testing.assert_allclose(four[name], summary(name, encoder_folder), rtol=2e-3, atol=1e-4, err_msg=name)
