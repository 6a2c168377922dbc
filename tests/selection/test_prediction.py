"""What holds for every model that chooses from a list."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from kgc_jax.data.selection import Exchange, SelectionDialogue
from kgc_jax.tasks.selection.network import NetworkTraining
from kgc_jax.training import devices
from tests.helpers import flat, gradients

NETWORKS = ["sentnet", "entnet", "dqmemnn", "hhcn", "sentnet_plus"]
pytestmark = pytest.mark.xdist_group("selection")


def predict(built, dialogues):
    task, params = built
    return task.evaluate(devices.replicate(params), dialogues)[0]


def assert_same(ours, theirs):
    assert [reply.response for reply in ours] == [reply.response for reply in theirs]
    assert [reply.probability for reply in ours] == pytest.approx([reply.probability for reply in theirs], abs=1e-5)


@pytest.mark.parametrize("name", [*NETWORKS, "tfidf", "q2a"])
@settings(max_examples=15)
@given(st.integers(0, 19), st.integers(0, 19), st.integers(0, 4), st.booleans())
def test_a_response_and_all_that_follows_it_change_no_prediction(model, hotels, name, first, second, turn, hidden):
    own, other = hotels.splits["test"][first], hotels.splits["valid"][second]
    answer = replace(own.turns[turn], response=None if hidden else hotels.candidates[second])
    changed = replace(own, turns=[*own.turns[:turn], answer, *other.turns])
    assert_same(predict(model(name), [changed])[: turn + 1], predict(model(name), [own])[: turn + 1])


@pytest.mark.parametrize("name", NETWORKS)
def test_a_response_does_reach_the_next_turn(model, hotels, name):
    own = hotels.splits["test"][0]
    changed = replace(own, turns=[replace(own.turns[0], response="enjoy your stay"), *own.turns[1:]])
    assert predict(model(name), [changed])[1] != predict(model(name), [own])[1]


@pytest.mark.parametrize("name", NETWORKS)
def test_other_dialogues_change_no_prediction(model, hotels, name):
    dialogues = hotels.splits["test"]
    assert_same(predict(model(name), dialogues), [reply for own in dialogues for reply in predict(model(name), [own])])


@pytest.mark.parametrize("name", NETWORKS)
def test_empty_memories_and_762_results_stay_finite_and_inflate_no_other_batch(model, hotels, name):
    task, params = model(name)
    empty = SelectionDialogue(id="empty", turns=[Exchange(query="", response="enjoy your stay")])
    flood = Exchange(results=(hotels.facts * 11)[:762], query="茶 🍵 " * 500, response="how about gull_inn")
    odd = [empty, SelectionDialogue(id="flood", turns=[empty.turns[0], flood])]
    usual, phase = hotels.splits["train"][:30], task.phases[0]
    assert all(0 < reply.probability <= 1 for reply in predict(model(name), odd))

    def batches(dialogues):
        return [batch() for batch in NetworkTraining(task, dialogues, odd).epoch(phase, {}, np.random.default_rng(0))]

    assert np.isfinite(flat(gradients(phase.updates[0], devices.replicate(params), batches(odd)[0]))).all()
    if name not in ("hhcn", "sentnet_plus"):  # Their networks read no result line.
        lines = sorted(rounds[0].inputs.results.lengths.shape[2] for rounds in batches(usual + odd))
        assert lines == [32, 32, 32, 1024]


def test_unlabelled_turns_and_padding_add_no_gradient(model, hotels):
    task, params = model("sentnet")
    task = type(task)(replace(task.config, model=replace(task.config.model, dropout=0.0)), task.reader)
    dialogues, phase = hotels.splits["train"][:8], task.phases[0]
    longer = [replace(own, turns=[*own.turns, Exchange(query="thank you")]) for own in dialogues]
    results = [
        gradients(phase.updates[0], devices.replicate(params), batch())
        for own in (dialogues, longer)
        for batch in NetworkTraining(task, own, own).epoch(phase, {}, np.random.default_rng(0))
    ]
    assert flat(results[0]).any()
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), *results)
