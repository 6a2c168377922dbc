"""What tells each baseline from the others."""

import functools

import jax
import numpy as np
import pytest

from kgc_jax.config.keys import override
from kgc_jax.data.dialogue import Passage
from kgc_jax.layers import bert
from kgc_jax.layers.heads import Memory
from kgc_jax.layers.scorer import Pool
from kgc_jax.tasks.generation.batches import Epoch
from kgc_jax.tasks.generation.encodings import Encodings, look_up
from kgc_jax.training import devices
from tests.generation.models import build, last_phase, step
from tests.helpers import flat

pytestmark = pytest.mark.xdist_group("generation")


@pytest.fixture
def logs(encoder_folder, dialogues):
    """The terms of a model's loss, on the dialogues as they now stand."""
    return lambda name: {key: float(value) for key, value in step(name, encoder_folder, dialogues)[1].items()}


@pytest.fixture
def predict(encoder_folder, dialogues):
    def predictions(name):
        task, params = build(name, encoder_folder)
        return task.predict(devices.replicate(params), dialogues)

    return predictions


def spare(dialogue):
    """The sentences of a dialogue's pool, and the place of one that no turn uses."""
    sentences, used = dialogue.knowledge[0].sentences, {text for turn in dialogue.turns for text in turn.gold}
    return sentences, next(number for number, text in enumerate(sentences) if text not in used)


def first_turn(task, dialogues):
    """Its packed texts, and its batch with rows."""
    table = task.table(dialogues)
    return Epoch(task.model, {}, task.config, table, last_phase(task), np.random.default_rng(0)).example()


def with_texts(task, params, dialogues):
    model, (texts, rows) = task.model.bind({"params": jax.device_put(params)}), first_turn(task, dialogues)
    return model, look_up(jax.device_put(rows), Encodings.of(*jax.device_put([texts]), *jax.jit(model.encode)(texts)))


@pytest.mark.parametrize(("name", "reads"), [("seq2seq", 0), ("transformer", 0), ("memnet", 1), ("tmemnet", 1)])
def test_only_a_model_with_knowledge_notices_another_pool(logs, dialogues, name, reads):
    before = logs(name)["generation"]
    dialogues[0].knowledge = [Passage(sentences=["the king of the moon"])]
    for turn in dialogues[0].turns:
        turn.gold = ["the king of the moon"]
    assert (logs(name)["generation"] != pytest.approx(before, abs=2e-6)) == reads


def test_the_forward_half_of_a_gru_state_ignores_later_tokens(encoder_folder):
    task, params = build("seq2seq", encoder_folder)
    ids = np.array([[5, 6, 7, 8, 9], [5, 6, 7, 8, 30]])
    memory, _ = jax.jit(task.model.bind({"params": params}).understand)(Memory(None, ids, ids > 0))
    forward, backward = np.split(np.abs(memory.states[0] - memory.states[1])[:-1], 2, axis=-1)
    assert forward.max() == 0 < backward.max(axis=-1).min()


@pytest.mark.parametrize("codes", [True, False])
def test_a_transformer_knows_word_order_only_by_its_position_codes(monkeypatch, encoder_folder, dialogues, codes):
    task, params = build("transformer", encoder_folder)
    if not codes:
        monkeypatch.setattr(bert, "position_codes", lambda positions, width: 0.0)
    dialogues[0].turns, scores = dialogues[0].turns[:1], []
    for query in ("tea king moon honey", "honey moon tea king"):
        dialogues[0].turns[0].query = query
        model, batch = with_texts(task, params, dialogues[:1])
        scores.append(jax.jit(model.score)(batch.memories, batch.targets))
    assert np.allclose(*scores, atol=1e-5) != codes


def test_memnet_reads_a_sentence_as_a_bag_of_words(predict, dialogues):
    sentences, place = spare(dialogues[0])
    chances = []
    for text in ("tea king moon", "moon tea king", "moon tea honey"):
        sentences[place] = text
        chances.append([prediction.probability for prediction in predict("memnet")])
    assert chances[0] == pytest.approx(chances[1], abs=1e-7) and chances[0] != pytest.approx(chances[2], abs=1e-6)


def test_tmemnet_writes_from_the_gold_sentence_alone(logs, dialogues):
    before, (sentences, place) = logs("tmemnet"), spare(dialogues[0])
    sentences[place] = "the king of the moon"
    edited = logs("tmemnet")
    assert edited["generation"] == pytest.approx(before["generation"], abs=2e-6)
    assert edited["selection"] != pytest.approx(before["selection"], abs=1e-4)
    dialogues[0].turns[0].gold = [sentences[place]]
    assert all(value != pytest.approx(edited[name], abs=1e-4) for name, value in logs("tmemnet").items())


@pytest.mark.parametrize("name", ["postks", "postks:bert"])
def test_postks_needs_no_label(logs, dialogues, name):
    before, (sentences, place) = logs(name), spare(dialogues[0])
    dialogues[0].turns[0].gold, dialogues[0].turns[1].gold = [sentences[place]], None
    assert logs(name) == before and before.keys() == {"loss", "bow", "kl", "generation"}


def test_postks_posterior_reads_the_response_and_learns_nothing_from_kl(encoder_folder, dialogues):
    task, params = build("postks", encoder_folder)
    _, batch = with_texts(task, params, dialogues)

    @functools.partial(jax.grad, argnums=(0, 1))
    def kl(params, response):
        changed = batch._replace(labels=batch.labels._replace(response=response))
        return task.model.bind({"params": params}).terms(changed)["kl"]

    grads, of_response = jax.jit(kl)(params, batch.labels.response)
    assert not flat(grads["posterior_query"]).any() and not of_response.any() and flat(grads["dialogue_encoder"]).any()
    model, vectors = task.model.bind({"params": params}), np.random.default_rng(0).standard_normal((4, 1, 24))
    pool = Pool(vectors[1:].swapaxes(0, 1), np.ones((1, 3), bool))
    assert not np.allclose(*(model.posterior(vectors[0], response, pool) for response in vectors[1:3]))


def test_postks_first_learns_the_bag_of_words_alone(encoder_folder, encoder):
    task, _ = build("postks:bert", encoder_folder)
    task = type(task)(override(task.config, {"model.bow_epochs": 2, "mle.frozen_epochs": 3, "mle.epochs": 4}), encoder)
    spans = [(list(phase.epochs), phase.frozen) for phase in task.phases]
    assert spans == [([1, 2], True), ([3], True), ([4], False)] and task.model.stages() == {1: "bag_terms", 3: "terms"}


@pytest.mark.parametrize(("name", "shared"), [("postks", False), ("postks:bert", True)])
def test_only_with_bert_does_postks_read_dialogue_and_sentence_alike(encoder_folder, dialogues, name, shared):
    dialogues[0].turns = dialogues[0].turns[:1]
    dialogues[0].turns[0].query = dialogues[0].turns[0].gold[0]
    model, batch = with_texts(*build(name, encoder_folder), dialogues[:1])
    vector = jax.jit(model.understand)(batch.memories.query)[1]
    assert np.allclose(vector, batch.context.pool.take(batch.labels.shifted), atol=1e-5) == shared


def test_a_frozen_tmemnet_with_bert_still_learns_to_choose(encoder_folder, dialogues):
    grads, _ = step("tmemnet:bert", encoder_folder, dialogues)
    assert grads.keys() == {"selector", "decoder"} and flat(grads["selector"]).any()


@pytest.mark.parametrize(("name", "tracks"), [("tmemnet:bert", False), ("skt", True)])
def test_only_a_model_that_tracks_notices_the_previous_pool(predict, dialogues, name, tracks):
    before = predict(name)[1].probability
    dialogues[0].turns[0].knowledge, dialogues[0].turns[0].gold = [], None
    assert (predict(name)[1].probability != pytest.approx(before, abs=1e-6)) == tracks


@pytest.mark.parametrize(("name", "far"), [("tmemnet:bert", False), ("skt", True)])
def test_skt_remembers_the_response_before_last(predict, dialogues, name, far):
    before = predict(name)[2].probability
    dialogues[0].turns[0].response = "the king of the moon"
    assert (predict(name)[2].probability != pytest.approx(before, abs=1e-6)) == far


def test_skt_weighs_each_dialogue_alike_and_its_kl_reaches_the_posterior(encoder_folder, logs, dialogues):
    task, params = build("skt", encoder_folder)
    model, batch = with_texts(task, params, dialogues)
    grads = jax.jit(jax.grad(lambda own: task.model.bind({"params": own}).terms(batch)["kl"]))(params)
    assert flat(grads["posterior_probe"]).any() and flat(grads["prior_probe"]).any()

    table = task.table(dialogues)
    epoch = Epoch(model, {}, task.config, table, last_phase(task), np.random.default_rng(0))
    weights = flat([own.labels.weight for own in epoch.cached(epoch.batches[0], None)])
    sizes = np.bincount(table.dialogue)
    assert sorted(weights[weights > 0]) == pytest.approx(sorted(np.repeat(1 / (len(sizes) * sizes), sizes)))


@pytest.mark.parametrize("name", ["bm25", "cosine"])
def test_a_reference_row_replies_with_the_sentence_that_it_was_asked_for(predict, dialogues, name):
    wanted = dialogues[0].turns[0].query = dialogues[0].knowledge[0].sentences[-1]
    assert predict(name)[0].response == predict(name)[0].knowledge == wanted
