import re

from kgc_jax.cli.main import main
from kgc_jax.data.sources import open_path
from tests.data.layouts import BABI, WIZARD, write
from tests.helpers import REFERENCE, read_lines, refusal, write_lines

ENCODER = f"--config.model.encoder={REFERENCE / 'encoder'}"


def report(capsys, *arguments):
    assert main(["data", *map(str, arguments)]) == 0
    out = capsys.readouterr().out
    return {cells[0]: cells[1:] for cells in (re.split(r"\s{2,}", line.strip()) for line in out.splitlines())}, out


def test_it_counts_what_is_in_each_split(capsys, tmp_path):
    dialogues = read_lines(REFERENCE / "dialogues.jsonl")
    write_lines(tmp_path / "train.jsonl", dialogues)
    odd = {
        "id": "odd",
        "turns": [{"query": "\x1b[2J\x9b", "response": "tea " * 60}, {"query": "", "response": "tea " * 61}],
    }
    write_lines(tmp_path / "test.jsonl", [odd, dialogues[3] | {"id": "renamed"}])
    rows, _ = report(capsys, tmp_path, ENCODER)
    expected = {
        "dialogues": ["4", "2"],
        "dialogues shared with another split": ["1", "1"],
        "turns": ["12", "3"],
        "unlabelled turns": ["0", "2"],
        "no-knowledge share of labels, %": ["8.33", "0.00"],
        "smallest pool": ["2", "0"],
        "largest pool": ["6", "2"],
        "sentences that will be cut": ["1", "0"],
        "queries that will be cut": ["1", "0"],
        "responses that will be cut": ["0", "1"],
    }
    assert {name: rows[name] for name in expected} == expected

    _, out = report(capsys, tmp_path / "test.jsonl", "--config.model.encoder=no/such", f"--out={tmp_path / 'out'}")
    assert r"\x1b[2J\x9b" in out and "will be cut" not in out
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["test.jsonl"]


def test_it_converts_both_kinds_of_data(capsys, tmp_path):
    for name, files, turns in (("wizard", WIZARD, ["24", "48", "24", "24"]), ("babi", BABI, ["6"] * 4)):
        rows, _ = report(capsys, write(tmp_path / name, files), f"--out={tmp_path / name / 'out'}", ENCODER)
        assert rows["turns"] == turns
        assert open_path(tmp_path / name / "out").read() == open_path(tmp_path / name).read()


def test_a_fault_gets_one_message_and_nothing_is_written(capsys, tmp_path):
    write(tmp_path, WIZARD | {"test_topic_split.json": "[{}]"})
    assert "test_topic_split.json:1: item 0" in refusal(capsys, ["data", str(tmp_path), f"--out={tmp_path / 'out'}"])
    assert not (tmp_path / "out").exists()
    write(tmp_path / "babi", BABI)
    assert "Choose from: task5" in refusal(capsys, ["data", str(tmp_path / "babi"), "--config.data.conversion=task7"])
