import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgc_jax.data.dialogue import Reference
from kgc_jax.data.readers.holle import references_for
from kgc_jax.errors import UserError
from tests.data.layouts import HOLLE, as_json, chat, read
from tests.helpers import SHARED, needs

PLOT = ["Rain falls.", "Rivers rise.", "Boats sail.", "Towns cheer."]
WORDS = st.lists(st.sampled_from([*" ".join(PLOT).split(), "Go", "fine", "!", ""])).map(" ".join)


def convert(folder, record, conversion="clean"):
    return read(folder, {"train_data.json": as_json([record])}, conversion)["train"][0]


def test_a_pool_is_plot_review_comments_and_facts(tmp_path):
    dialogue = convert(tmp_path, chat((4, "", "Hi")))
    assert [p.sentences for p in dialogue.knowledge] == [PLOT, ["A fine film."], ["So wet. Wow"], ["Best café", "Go"]]
    assert {p.title for p in dialogue.knowledge} == {dialogue.topic} == {"Flood"}
    assert [(turn.query, turn.response, turn.gold) for turn in dialogue.turns] == [("q0", "Hi", [])]


@pytest.mark.parametrize(
    ("label", "span", "response", "gold"),
    [
        (0, "ers rise", "", [1]),  # One sentence holds the span.
        (0, "s", "Towns do", [3]),  # Several do, and none shares a word with it.
        (0, "sail away", "", [2]),  # No sentence lies inside it.
        (0, "falls. Rivers rise. Boa", "", [1]),  # One does.
        (0, "Rain falls, Boats sail", "", [0]),  # Several do, apart.
        (0, "Rain falls. Rivers rise", "", [0, 1]),  # A run.
        (0, "falls. Rivers rise. Boats sail", "", [1, 2, 0]),  # It spills backwards,
        (0, "Rivers rise. Boats sail. Towns", "", [1, 2, 3]),  # forwards,
        (0, "falls. Rivers rise. Boats sail. Towns", "", [1, 2, 0, 3]),  # both ways,
        (0, "Oh! Rain falls. Rivers rise", "", [0, 1]),  # or off the end.
    ],
)
def test_a_span_becomes_sentences(tmp_path, label, span, response, gold):
    record = chat((label, span, response))
    assert convert(tmp_path, record).turns[0].gold == [PLOT[index] for index in gold]

    turn, merged = convert(tmp_path, record, "published").turns[0], " ".join(PLOT[min(gold) : max(gold) + 1])
    assert turn.gold == [merged]
    assert turn.knowledge[0].sentences == [*PLOT[: min(gold)], merged, *PLOT[max(gold) + 1 :]]


def test_facts_are_never_merged_and_an_empty_source_leaves_a_turn_unlabelled(tmp_path):
    record = chat((3, "Best café Go", ""), (2, "x", ""), comments=[])
    assert [turn.gold for turn in convert(tmp_path, record, "published").turns] == [["Best café"], None]
    assert convert(tmp_path, chat((3, "Go", ""), fact_table={"awards": ["Go"], "kb_flat": ""})).turns[0].gold is None


def test_a_box_office_of_nan_is_no_fact(tmp_path):
    table = {"awards": ["Go"], "box_office": float("nan"), "kb_flat": ""}
    assert convert(tmp_path, chat((4, "", ""), fact_table=table)).knowledge[-1].sentences == ["Go"]


@given(st.lists(st.tuples(st.integers(0, 4), WORDS, WORDS), min_size=1, max_size=7))
def test_labels_spans_and_responses_leave_clean_pools_alone_and_every_turn_comes_back(tmp_path_factory, answers):
    folder = tmp_path_factory.getbasetemp() / "holle"
    plain, dialogue = convert(folder, chat((4, "", ""))), convert(folder, chat(*answers))
    assert all(dialogue.pool(turn) == plain.knowledge for turn in dialogue.turns)
    expected = [(label != 4, response.strip()) for label, _, response in answers]
    for turns in (dialogue.turns, convert(folder, chat(*answers), "published").turns):
        assert [(bool(turn.gold), (turn.response or "").strip()) for turn in turns] == expected


def test_references_skip_turns_without_a_source_unless_published(tmp_path):
    clean, published = (read(tmp_path, HOLLE, conversion) for conversion in ("default", "published"))
    boats, rivers = Reference(response="Boats!", gold=[PLOT[2]]), Reference(response="They rise", gold=[PLOT[1]])
    assert [turn.references for turn in clean["test"][0].turns] == [[], [boats], []]
    assert [turn.references for turn in published["test"][0].turns] == [[rivers, boats], [], []]
    assert not any(turn.references for name in ("train", "valid") for turn in clean[name][0].turns)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"example_id": "1", "query": "", "response": ""}, "folder main_data"),
        (chat((5, "", "")), r"labels\[1\]"),
        (chat((0, "", "")) | {"spans": []}, "an entry for each utterance"),
    ],
)
def test_a_faulty_chat_is_named(tmp_path, record, message):
    with pytest.raises(UserError, match=f"train_data.json:2: item 0: .*{message}"):
        convert(tmp_path, record)


@needs(SHARED / "holle")
def test_the_real_references_load_whole():
    references = references_for(SHARED / "holle" / "test_data.json")
    assert len(references) == 4318
    assert sum(isinstance(span, int) for own in references.values() for span in own.spans) == 90
