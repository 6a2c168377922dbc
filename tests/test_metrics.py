import functools
import json

import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from kgc_jax.data.dialogue import NO_KNOWLEDGE, Dialogue, Passage, Prediction, Reference, Turn
from kgc_jax.metrics import meteor
from kgc_jax.metrics.overlap import normalise, rouge_l
from kgc_jax.metrics.scores import score
from tests.helpers import REFERENCE

CASES = json.loads((REFERENCE.parent / "metrics.json").read_text(encoding="utf-8"))


def dialogue(*turns):
    return Dialogue(id="d", knowledge=[Passage(sentences=["a", "b", "c"])], turns=list(turns))


def answered(references):
    first, *rest = references
    return Turn(query="", response=first, references=[Reference(response=text) for text in rest])


def prediction(response="", knowledge="a", tracked="a"):
    return Prediction(response, knowledge, 1.0, tracked)


def score_case(case):
    return score([dialogue(answered(case["references"]))], [prediction(case["response"])])


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_scores_match_the_authors_scripts(case):
    expected, ours = {name: value for name, value in case["scores"].items() if name != "meteor"}, score_case(case)
    assert " ".join(normalise(case["response"])) == case["normalised"]
    assert {name: ours[name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_meteor_matches_nltk_with_wordnet():
    if meteor.load_meteor() is None:
        pytest.skip("WordNet is not installed")
    expected = [case["scores"]["meteor"] for case in CASES]
    assert [score_case(case)["meteor"] for case in CASES] == pytest.approx(expected, abs=1e-4)


def test_meteor_is_null_without_wordnet(monkeypatch):
    monkeypatch.setattr(meteor, "_find_wordnet", lambda: None)
    monkeypatch.setattr("kgc_jax.metrics.scores.load_meteor", meteor.load_meteor.__wrapped__)
    assert score_case(CASES[0])["meteor"] is None


def test_hits_count_labelled_turns_and_any_gold_sentence():
    golds = [["a", "b"], [], None, ["c"]]
    chosen, tracked = ["b", NO_KNOWLEDGE, "a", "a"], [NO_KNOWLEDGE, "b", "c", "c"]
    predictions = [prediction("", *pair) for pair in zip(chosen, tracked, strict=True)]
    scores = score([dialogue(*(Turn(query="", gold=gold) for gold in golds))], predictions)
    assert scores["hit@1"] == pytest.approx(200 / 3)
    assert scores["tracker_hit@1"] == 50
    assert scores["tracker_hit@1_all"] == pytest.approx(200 / 3)


def test_further_references_count_and_single_reference_scores_stand_beside_them():
    turn = Turn(query="", response="no", gold=["a"], references=[Reference(response="yes", gold=["b"])])
    scores = score([dialogue(turn)], [prediction("yes", "b")])
    assert [scores[name] for name in ("hit@1", "f1", "single_hit@1", "single_f1")] == [100, 100, 0, 0]


def test_unlabelled_turns_give_only_what_needs_no_label():
    scores = score([dialogue(Turn(query=""), Turn(query=""))], [prediction("x y x"), prediction("x y")])
    assert scores == pytest.approx({"turns": 2, "distinct1": 40, "distinct2": 200 / 3})


@given(st.integers(1, 70).flatmap(lambda size: st.tuples(*[st.text("abc", min_size=size, max_size=size)] * 2)))
def test_rouge_l_of_equally_long_texts_is_the_share_of_their_longest_common_subsequence(texts):
    @functools.cache
    def longest(a, b):
        if not (a and b):
            return 0
        return 1 + longest(a[1:], b[1:]) if a[0] == b[0] else max(longest(a[1:], b), longest(a, b[1:]))

    assert rouge_l(*texts) == pytest.approx(longest(*texts) / len(texts[0]))


def test_an_empty_reply_scores_zero():
    scores = score([dialogue(answered(["Some tea."]))], [prediction("")], with_meteor=False)
    assert {value for name, value in scores.items() if name != "turns"} == {0}


def test_corpus_bleu_allows_turns_with_different_numbers_of_references():
    replies = ["the king can not jump at all", "bees make honey from nectar"]
    references = [["the king can not jump"], ["bees dance", "bees make honey from flowers"]]
    scores = score([dialogue(*map(answered, references))], [prediction(text) for text in replies])
    streams = [[references[0][0], references[1][0]], [references[0][0], references[1][1]]]
    assert scores["sacrebleu"] == pytest.approx(sacrebleu.corpus_bleu(replies, streams).score)
