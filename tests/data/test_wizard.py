from hypothesis import given
from hypothesis import strategies as st

from kgc_jax.data.readers.dialogues import read_dialogues
from kgc_jax.data.sources import open_path
from tests.data.layouts import WIZARD, as_json, read, wizard_dialogue
from tests.helpers import SHARED, needs

OFFICIAL = SHARED / "wow_official"
CHECKED = [{"k": "t"}, {"k": "s2"}, {}, {"no_passages_used": "no_passages_used"}]


def turns_of(folder, dialogue, conversion="default"):
    return read(folder, {"train.json": as_json([dialogue])}, conversion)["train"][0].turns


def test_turns_see_only_passages_retrieved_before_them(tmp_path):
    turns = turns_of(tmp_path, wizard_dialogue(*CHECKED))
    assert [(turn.query, turn.response) for turn in turns] == [("", "u0"), ("u1", "u2"), ("u3", "u4"), ("u5", "u6")]
    pools = [[passage.sentences for passage in turn.knowledge] for turn in turns[:2]]
    assert pools == [[["t"]], [["t"], ["shared 1"], ["s1"], ["s0"]]]
    assert [turn.gold for turn in turns] == [["t"], None, [], []]


@given(st.integers(0, 3), st.lists(st.dictionaries(st.text(), st.lists(st.text()), max_size=1)))
def test_an_utterances_own_passages_do_not_change_its_turn(tmp_path_factory, turn, passages):
    folder, dialogue = tmp_path_factory.getbasetemp() / "wizard", wizard_dialogue(*CHECKED)
    before = turns_of(folder, dialogue)
    dialogue["dialog"][2 * turn]["retrieved_passages"] = passages
    assert turns_of(folder, dialogue)[: turn + 1] == before[: turn + 1]


@given(st.lists(st.text('ab é茶\n"', min_size=1).filter(str.strip), min_size=2), st.booleans())
def test_whatever_is_said_comes_back(tmp_path_factory, said, wizard_opens):
    speakers = ["Wizard", "Apprentice"][:: 1 if wizard_opens else -1]
    dialog = [{"speaker": f"{n % 2}_{speakers[n % 2]}", "text": text} for n, text in enumerate(said)]
    turns = turns_of(tmp_path_factory.getbasetemp() / "wizard", wizard_dialogue({}) | {"dialog": dialog})
    spoken = [""] * wizard_opens + said
    assert [text for turn in turns for text in (turn.query, turn.response)] == spoken[: len(spoken) // 2 * 2]


def test_the_official_file_names_become_splits(tmp_path):
    splits = {name: {own.topic.split()[0] for own in split} for name, split in read(tmp_path, WIZARD).items()}
    assert splits == {
        "train": {"train"},
        "valid": {"valid_random_split", "valid_topic_split"},
        "test_seen": {"test_random_split"},
        "test_unseen": {"test_topic_split"},
    }


def test_parlais_cut_drops_the_last_turn_only_if_the_wizard_opens(tmp_path):
    opens = wizard_dialogue(*CHECKED)
    answers = opens | {"dialog": opens["dialog"][1:]}
    assert turns_of(tmp_path, opens, "parlai") == turns_of(tmp_path, opens)[:-1]
    assert turns_of(tmp_path, answers, "parlai") == turns_of(tmp_path, answers)


@needs(OFFICIAL)
def test_real_dialogues_lose_no_turn():
    ours = open_path(OFFICIAL).read()["train"]
    assert ours == read_dialogues(OFFICIAL / "as_dialogues.jsonl")
    assert sum(len(own.turns) for own in ours) == 24
