"""dialog bAbI, and our format for response selection."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgc_jax.data.selection import Exchange, SelectionDialogue
from kgc_jax.data.sources import open_path
from kgc_jax.data.writing import write_data
from kgc_jax.errors import UserError
from tests.data.layouts import BABI, SELECTION, read
from tests.helpers import SHARED, needs

TRAIN, CANDIDATES = "dialog-babi-task5-full-dialogs-trn.txt", "dialog-babi-candidates.txt"
WORDS = st.lists(st.text("a1_é茶", min_size=1), min_size=1, max_size=3).map(" ".join)
TURNS = st.builds(Exchange, results=st.lists(WORDS, max_size=2), query=st.just("") | WORDS, response=WORDS)


def test_the_quirks_of_the_files(tmp_path):
    data = read(tmp_path, BABI)
    assert list(data.splits) == ["train", "valid", "test", "test_oov"]
    assert data.splits["train"][1].turns == [
        Exchange(query="<SILENCE>", response="Hello café"),
        Exchange(query="", response="api_call west"),
        Exchange(results=["inn R_price low", "api_call no result"], query="bye", response="you are welcome"),
    ]
    assert (data.candidates, data.facts) == (["Hello café", "api_call west", "you are welcome"], ["inn R_price low"])


@given(st.lists(st.lists(TURNS, min_size=1, max_size=4), min_size=1, max_size=3))
def test_any_dialogues_survive_both_formats(tmp_path_factory, talks):
    def lines(turns):
        plain = [line for turn in turns for line in (*turn.results, f"{turn.query}\t{turn.response}")]
        return "".join(f"{number} {line}\n" for number, line in enumerate(plain, 1))

    folder, candidates = tmp_path_factory.mktemp("babi"), [f"1 {turn.response}" for turns in talks for turn in turns]
    data = read(folder, {TRAIN: "\n".join(map(lines, talks)), CANDIDATES: "\n".join(candidates)})
    assert data.splits == {"train": [SelectionDialogue(id=str(n), turns=turns) for n, turns in enumerate(talks)]}
    write_data(data, folder / "ours")
    assert open_path(folder / "ours").read() == data


@pytest.mark.parametrize(
    ("files", "name", "old", "new", "message"),
    [
        (BABI, TRAIN, "3 inn R_price low\n", "", "trn.txt:3: the line is numbered 4"),
        (BABI, TRAIN, "5 bye", "bye", "trn.txt:5: the line does not start with a number"),
        (BABI, TRAIN, "west", "east", "trn.txt:2: the response 'api_call east' is not among the candidates"),
        (BABI, TRAIN, "5 bye\t", "5 bye", "trn.txt:5: .*no turn follows"),
        (SELECTION, "train.jsonl", "café", "milk", "train.jsonl:1: the response 'milk' is not among the candidates"),
        (SELECTION, "train.jsonl", "results", "result", "train.jsonl:1: .*unknown field `result`"),
    ],
)
def test_a_fault_names_file_line_and_cause(tmp_path, files, name, old, new, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, files | {name: files[name].replace(old, new)})


@needs(SHARED / "dialog_babi")
@pytest.mark.parametrize(
    ("task", "turns", "candidates", "facts"),
    [("task5", [18340, 18457, 18398, 18368], 4212, 8400), ("dstc2", [14404, 4159, 11237], 2407, 649)],
)
def test_the_real_files_lose_nothing(task, turns, candidates, facts):
    data = open_path(SHARED / "dialog_babi", task).read()
    assert [sum(len(dialogue.turns) for dialogue in split) for split in data.splits.values()] == turns
    assert (len(data.candidates), len(data.facts)) == (candidates, facts)
