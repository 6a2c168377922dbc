import gzip
import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgc_jax.data.dialogue import Dialogue, Passage, Turn
from kgc_jax.data.json_file import json_lines
from kgc_jax.data.readers.dialogues import read_dialogues
from kgc_jax.data.splits import fingerprint, read_splits
from kgc_jax.errors import UserError
from tests.helpers import reference_config, write_lines


def record(name="d", **turn):
    turn = {"query": "Où?", "response": "茶", "gold": ["Café."]} | turn
    return {"id": name, "knowledge": [{"title": "T", "sentences": ["Café.", "Tea\u2028too."]}], "turns": [turn]}


CLEAN = "".join(json.dumps(record(name), ensure_ascii=False) + "\n" for name in "ab")


def splits_at(path):
    return read_splits(reference_config({"data.path": str(path)}).data)


def read_bytes(folder, data, name="my data.jsonl"):
    (folder / name).write_bytes(data)
    return read_dialogues(folder / name)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("\n", " \n\n \t\n"),
        CLEAN.rstrip(),
        CLEAN.replace('"id"', '"topic": NaN, "id"'),
        CLEAN.replace('["Café."]', '[" Café.\u00a0"]'),
        CLEAN.replace('["Café."]', unicodedata.normalize("NFD", '["Café."]')),
        CLEAN.replace('"Café.", ', '"Café. ", "", "no_passages_used", '),
        json.dumps([record("a"), record("b")], indent=2),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, text):
    assert read_bytes(tmp_path, text.encode()) == read_bytes(tmp_path, CLEAN.encode())


def test_gzip_is_read_and_a_cut_archive_is_refused(tmp_path):
    packed = gzip.compress(CLEAN.encode())
    assert read_bytes(tmp_path, packed, "a.jsonl.gz") == read_bytes(tmp_path, CLEAN.encode())
    with pytest.raises(UserError, match=r"a\.jsonl\.gz: .*ended"):
        read_bytes(tmp_path, packed[:-20], "a.jsonl.gz")


@pytest.mark.parametrize(
    ("third", "cause"),
    [
        (json.dumps(record(glod=[])).encode(), "unknown field `glod`"),
        (json.dumps(record(gold="Café.")).encode(), r"got `str` - at `turns\[0\].gold`"),
        (json.dumps(record(gold=["Milk."])).encode(), "turn 0: the gold sentence 'Milk.' is not in its pool"),
        (json.dumps(record(knowledge=[])).encode(), "not in its pool"),
        (json.dumps(record(references=[{"gold": ["Milk."]}])).encode(), "not in its pool"),
        (json.dumps(record("a")).encode(), "the id 'a' belongs to an earlier dialogue"),
        (b'{"id": "c", "turns": []}', "no turns"),
        (json.dumps(record()).encode()[:-9], "not one whole JSON value"),
        ('{"id": "café"}'.encode("cp1252"), "not UTF-8"),
        (b'{"id": ' + b"[" * 100_000, "not one whole JSON value"),
    ],
    ids=range(10),
)
def test_a_fault_names_file_line_and_cause(tmp_path, third, cause):
    with pytest.raises(UserError, match=rf"my data\.jsonl:3: .*{cause}"):
        read_bytes(tmp_path, CLEAN.encode() + third + b"\n")


def test_a_fault_in_an_array_names_the_line_where_its_dialogue_starts(tmp_path):
    text = json.dumps([record(), record()], indent=1)
    line = [number for number, own in enumerate(text.splitlines(), 1) if own == " {"][1]
    with pytest.raises(UserError, match=f":{line}: item 1: the id"):
        read_bytes(tmp_path, text.encode())


@pytest.mark.parametrize(
    ("change", "limit"),
    [
        (lambda: record(knowledge=[{"sentences": list(map(str, range(100_001)))}]), "sentences; the limit is 100,000"),
        (lambda: record(query="x" * 1_000_001), "characters; the limit is 1,000,000"),
        (lambda: record() | {"turns": [{"query": ""}] * 10_001}, "turns; the limit is 10,000"),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, change, limit):
    with pytest.raises(UserError, match=f":1: .*{limit}"):
        read_dialogues(write_lines(tmp_path / "a.jsonl", [change()]))


def test_nan_inside_a_text_stays(tmp_path):
    (read,) = read_dialogues(write_lines(tmp_path / "a.jsonl", [record(query='{"x": NaN}')]))
    assert read.turns[0].query == '{"x": NaN}'


def test_no_knowledge_and_no_label_stay_apart(tmp_path):
    golds = [[], None, ["no_passages_used"]]
    read = read_dialogues(write_lines(tmp_path / "a.jsonl", [record(str(i), gold=g) for i, g in enumerate(golds)]))
    assert [own.turns[0].gold for own in read] == [[], None, []]


@given(st.lists(st.text(), min_size=1), st.text(), st.none() | st.text(), st.integers(-1, 2))
def test_any_dialogue_survives_writing_and_reading(tmp_path_factory, sentences, query, response, golds):
    pool = Passage(title=query, sentences=sentences)
    turn = Turn(query=query, response=response, gold=None if golds < 0 else pool.sentences[:golds])
    written = [Dialogue(id=query, knowledge=[pool], turns=[turn])]
    assert read_bytes(tmp_path_factory.getbasetemp(), b"".join(json_lines(written))) == written


def test_validation_dialogues_are_held_out_by_id(tmp_path):
    records = [record(str(number)) for number in range(30)]
    forward, backward = (splits_at(write_lines(tmp_path / "a.jsonl", records[::step])) for step in (1, -1))
    assert len(forward["valid"]) == 3
    assert sorted(int(own.id) for split in forward.values() for own in split) == list(range(30))
    assert forward["valid"] == backward["valid"][::-1]


def test_the_fingerprint_follows_content_and_not_form(tmp_path):
    plain = fingerprint({"train": read_bytes(tmp_path, CLEAN.encode())})
    assert plain == fingerprint({"train": read_bytes(tmp_path, CLEAN.replace("\n", "\r\n").encode())})
    assert plain != fingerprint({"train": read_bytes(tmp_path, CLEAN.replace("Où", "Ou").encode())})


def test_two_files_for_one_split_are_refused(tmp_path):
    for name in ("valid.jsonl", "dev.jsonl"):
        write_lines(tmp_path / name, [record()])
    with pytest.raises(UserError, match=r"both dev\.jsonl and valid\.jsonl"):
        splits_at(tmp_path)
