"""What may and may not change a prediction."""

import copy

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kgc_jax.data.dialogue import Dialogue, Passage, Reference, Turn
from kgc_jax.tasks.generation.task import GenerationTask
from kgc_jax.training import devices
from tests.helpers import EXPECTED, assert_same_predictions, reference_config


def predict(task, params, dialogues):
    return task.evaluate(params, dialogues)[0]


@pytest.mark.parametrize("decode", [{}, {"decode.beam_size": 3}, {"decode.top_p": 0.99, "decode.temperature": 2}])
def test_batch_size_changes_nothing(encoder, params, dialogues, decode):
    tasks = [GenerationTask(reference_config(decode | {"micro_batch_size": size}), encoder) for size in (64, 5)]
    (whole, whole_scores), (cut, cut_scores) = (task.evaluate(params, dialogues) for task in tasks)
    assert_same_predictions(cut, whole)
    assert cut_scores == pytest.approx(whole_scores, rel=1e-4)


def test_padding_changes_nothing(encoder, task, params, dialogues):
    short = dialogues[1:]  # None of their texts is cut at either length.
    roomy = GenerationTask(reference_config({"data.query_length": 64, "data.knowledge_length": 60}), encoder)
    assert_same_predictions(predict(roomy, params, short), predict(task, params, short))


def test_pool_order_changes_nothing_even_between_sentences_that_tie(task, params, dialogues):
    for dialogue in dialogues:
        own = dialogue.knowledge[0].sentences
        own += [text.upper() for text in own]  # An uncased encoder cannot tell these from the originals.
    reversed_pools = copy.deepcopy(dialogues)
    for dialogue in reversed_pools:
        for turn in dialogue.turns:
            turn.knowledge = [Passage(sentences=p.sentences[::-1]) for p in dialogue.pool(turn)]
    assert predict(task, params, reversed_pools) == predict(task, params, dialogues)


@pytest.mark.parametrize("gold", [None, []])
def test_labels_reach_no_prediction(task, params, dialogues, gold):
    expected = predict(task, params, dialogues)
    for dialogue in dialogues:
        for turn in dialogue.turns:
            turn.gold, turn.references = gold, [Reference(response="tea", gold=[])]
    assert predict(task, params, dialogues) == expected


def test_its_own_response_and_later_turns_reach_no_prediction(task, params, dialogues):
    prefixes = []
    for dialogue in dialogues:
        for end in range(1, len(dialogue.turns) + 1):
            turns = copy.deepcopy(dialogue.turns[:end])
            turns[-1].response = None
            prefixes.append(Dialogue(id=f"{dialogue.id}-{end}", knowledge=dialogue.knowledge, turns=turns))
    predictions = predict(task, params, prefixes)
    last_turns = np.cumsum([len(prefix.turns) for prefix in prefixes]) - 1
    assert_same_predictions([predictions[turn] for turn in last_turns], predict(task, params, dialogues))


def test_constant_scores_do_not_find_a_gold_sentence_that_is_listed_first(task, weights):
    words = np.random.default_rng(0).permutation(["tea", "bees", "moon", "chess", "honey", "king", "queen", "water"])
    pools = [np.roll(words, shift).tolist() for shift in range(len(words))]
    turns = [Turn(query="", gold=pool[:1], knowledge=[Passage(sentences=pool)]) for pool in pools]
    collapsed = weights | {"shifter": jax.tree.map(np.zeros_like, weights["shifter"])}
    _, scores = task.evaluate(devices.replicate(collapsed), [Dialogue(id="d", turns=turns)])
    assert scores["hit@1"] == pytest.approx(100 / len(words))


def test_huge_and_empty_pools_leave_other_turns_alone(task, params, dialogues):
    sentences = [" ".join(["tea", "moon", "honey", "king"][int(d)] for d in np.base_repr(n, 4)) for n in range(700)]
    extra = [
        Dialogue(id="huge", knowledge=[Passage(sentences=sentences)], turns=[Turn(query="Tea?"), Turn(query="")]),
        Dialogue(id="empty", turns=[Turn(query="Tea?")]),
    ]
    predictions = predict(task, params, dialogues + extra)
    assert_same_predictions(predictions[:-3], predict(task, params, dialogues))
    assert (predictions[-1].knowledge, predictions[-1].probability) == ("no_passages_used", 1)


def test_perplexity_is_that_of_the_true_response_given_the_chosen_sentence(task, params, dialogues):
    moon = EXPECTED["turns"][-1]  # The model chooses this turn's gold sentence.
    expected = np.exp(-np.mean(moon["teacher_forced"]["response"]))
    assert task.evaluate(params, dialogues[-1:])[1]["perplexity"] == pytest.approx(expected, rel=1e-4)
    dialogues[-1].turns[0].gold = []
    assert task.evaluate(params, dialogues[-1:])[1]["perplexity"] == pytest.approx(expected, rel=1e-4)


def test_bfloat16_stays_close_to_float32(encoder, task, params, dialogues):
    half = GenerationTask(reference_config({"dtype": "bfloat16"}), encoder)
    ours, exact = (jnp.array([p.probability for p in predict(t, params, dialogues)]) for t in (half, task))
    assert 0 < jnp.abs(ours - exact).max() < 0.05
