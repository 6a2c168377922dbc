"""Whole runs of a tiny model, through the command line."""

import json
import shutil
import subprocess
import sys

import pytest

from kgc_jax.cli.main import main
from kgc_jax.experiment.workdir import Workdir
from kgc_jax.metrics.overlap import normalise
from kgc_jax.training.checkpoints import Checkpoints
from tests.data.layouts import AUTHORS, HOLLE, write
from tests.helpers import REFERENCE, ROOT, read_lines, refusal, write_lines
from tests.runs import DIALOGUES, epochs, predictions

pytestmark = pytest.mark.xdist_group("commands")


def test_a_run_follows_its_schedule_and_keeps_the_best_and_last_checkpoints(finished):
    lines = epochs(finished)
    assert [(line["phase"], line["epoch"], line["encoder"], line["step"]) for line in lines] == [
        ("mle", 1, "frozen", 2),
        ("mle", 2, "tuned", 4),
        ("mle", 3, "tuned", 6),
        ("dual", 1, "frozen", 8),
        ("dual", 2, "frozen", 10),
    ]
    assert all(line["seconds"] > 0 and line["devices"] > 0 for line in lines)
    best = max(reversed(lines), key=lambda line: line["valid/hit@1"] + line["valid/f1"])
    assert set(Checkpoints(finished / "checkpoints").steps()) == {best["step"], 8, 10}
    # The test split is a copy of the validation split.
    scores = json.loads((finished / "eval/test/metrics.json").read_text())
    assert scores["perplexity"] == pytest.approx(best["valid/perplexity"])
    assert list((finished / "tensorboard").glob("events.*"))


def test_a_finished_run_says_so_and_changes_nothing(command, moved, data, tmp_path):
    elsewhere = shutil.copytree(data, tmp_path / "same data")
    arguments = command(moved, {"micro_batch_size": 2, "data.path": elsewhere})
    before = (moved / "metrics.jsonl").read_text()
    run = subprocess.run(
        [sys.executable, ROOT / "train.py", *arguments[1:]], capture_output=True, text=True, check=True
    )
    assert "already finished" in run.stderr and "hit@1" in run.stdout
    assert (moved / "metrics.jsonl").read_text() == before


@pytest.mark.parametrize(
    "change", [{"seed": 1, "clip_norm": 1}, {"mle.epochs": 4}, {"dual.epochs": 1}, {"dual.epochs": 0}]
)
def test_a_changed_config_is_refused_by_key(capsys, command, finished, moved, change):
    message = refusal(capsys, command(moved, change))
    assert all(f"{key} was" in message for key in change) and message.count(" was ") == len(change)
    assert Workdir(moved).config() == Workdir(finished).config()


def test_the_last_phase_can_be_extended_even_without_the_settings_that_came_after_format_1(command, finished, moved):
    config = json.loads((moved / "config.json").read_text())
    for section, keys in (("data", "context_length passages"), ("mle", "warm_up_steps decay beta2 weight_decay")):
        config[section] = {key: value for key, value in config[section].items() if key not in keys.split()}
    (moved / "config.json").write_text(json.dumps(config))
    assert main(command(moved, {"dual.epochs": 3})) == 0
    assert epochs(moved)[:-1] == epochs(finished)
    assert epochs(moved)[-1]["step"] == Workdir(moved).manifest().finished_at == 12


def test_changed_data_is_refused(capsys, command, moved, data, tmp_path):
    other = shutil.copytree(data, tmp_path / "other")
    write_lines(other / "train.jsonl", DIALOGUES[1:])
    assert "other data" in refusal(capsys, command(moved, {"data.path": other}))


def test_a_second_job_and_other_peoples_folders_are_refused(capsys, command, moved, encoder_folder):
    with Workdir(moved).locked():
        assert "Another job" in refusal(capsys, command(moved))
    assert "config.json would be overwritten" in refusal(capsys, command(encoder_folder))
    flags = [f"--weights={REFERENCE / 'weights.safetensors'}", f"--encoder={encoder_folder}", f"--workdir={moved}"]
    assert "already holds a model" in refusal(capsys, ["import", *flags])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mle.epoch": 1}, "Did you mean mle.epochs?"),
        ({"mle.epochs": "ten"}, "--config.mle.epochs=ten: Expected `int`"),
        ({"mle.batch_size": 0}, ">= 1"),
        ({"model.dropout": "nan"}, "--config.model.dropout=nan"),
        ({"dtype": "float16"}, "--config.dtype=float16"),
        ({"decode.beam_size": 2, "decode.top_p": 0.5}, "only one"),
        ({"model.decoder_heads": 5}, "must divide"),
        ({"data.response_length": 65}, "64 positions"),
        ({"data.path": "", "data.name": "holl_e"}, "manual download"),
        ({"data.conversion": "published"}, "has no data.conversion=published"),
        ({"data.path": "nowhere"}, "nowhere: no such file"),
        ({"model.encoder": "no/such-encoder"}, "no/such-encoder is not a folder"),
    ],
)
def test_bad_input_gets_one_message_and_no_workdir(capsys, command, tmp_path, change, message):
    assert message in refusal(capsys, command(tmp_path / "run", change))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--split=tset", "Did you mean test?"),
        ("--checkpoint=3", "Choose from: best, last"),
        ("--config.model.decoder_heads=4", "cannot be set"),
        ("--data=nowhere.jsonl", "no such file"),
        ("--wrokdir=x", "unrecognized arguments"),
        ("--workdir=.", "not a workdir"),
    ],
)
def test_bad_evaluation_flags_get_one_message(capsys, finished, flag, message):
    assert message in refusal(capsys, ["eval", f"--workdir={finished}", flag])


def test_a_warm_start_begins_where_the_best_checkpoint_was(capsys, command, finished, tmp_path):
    assert main(command(tmp_path / "warm", {"init_from": finished, "mle.epochs": 0, "dual.epochs": 0})) == 0
    assert predictions(tmp_path / "warm") == predictions(finished)
    other = command(tmp_path / "other", {"init_from": finished, "model.decoder_layers": 3})
    assert "model.decoder_layers was 1, now 3" in refusal(capsys, other)


def test_evaluation_needs_the_workdir_alone(finished, moved):
    config = Workdir(moved).config()
    config.data.path = config.model.encoder = "gone"
    Workdir(moved).write_config(config)
    shutil.rmtree(moved / "eval")
    assert main(["eval", f"--workdir={moved}"]) == 0
    assert predictions(moved) == predictions(finished)


def test_a_file_without_labels_is_only_predicted_and_replaces_no_result(finished, moved, tmp_path):
    bare = [own | {"turns": [{"query": turn["query"]} for turn in own["turns"]]} for own in DIALOGUES[:2]]
    assert main(["eval", f"--workdir={moved}", f"--data={write_lines(tmp_path / 'test.jsonl', bare)}"]) == 0
    assert len(read_lines(moved / "eval/data-test/predictions.jsonl")) == 8
    assert set(json.loads((moved / "eval/data-test/metrics.json").read_text())) == {"turns", "distinct1", "distinct2"}
    assert predictions(moved) == predictions(finished)


def test_one_file_is_split_and_reported_on_its_validation_part(command, data, tmp_path):
    assert main(command(tmp_path, {"data.path": data / "train.jsonl", "mle.epochs": 0, "dual.epochs": 0})) == 0
    assert len({line["dialogue"] for line in read_lines(tmp_path / "eval/valid/predictions.jsonl")}) == 1


def test_a_tiny_model_overfits_a_tiny_set(command, tmp_path):
    many = [own | {"id": f"{own['id']}{copy}"} for copy in range(100) for own in DIALOGUES]
    write_lines(tmp_path / "train.jsonl", many)
    for split in ("valid", "test"):
        write_lines(tmp_path / f"{split}.jsonl", DIALOGUES)
    rates = {"mle.selector_rate": 0.02, "mle.decoder_rate": 5e-3, "mle.frozen_epochs": 9, "mle.epochs": 4}
    changes = rates | {"data.path": tmp_path, "model.dropout": 0, "data.train_pool_size": 32, "dual.epochs": 0}
    assert main(command(tmp_path / "run", changes)) == 0
    turns = [turn for own in DIALOGUES for turn in own["turns"]]
    assert [(line["knowledge"], line["response"]) for line in predictions(tmp_path / "run")] == [
        ((turn["gold"] or ["no_passages_used"])[0], " ".join(normalise(turn["response"]))) for turn in turns
    ]


def test_odd_but_legal_data_trains_and_evaluates(command, tmp_path):
    def dialogue(name, sentences, turns):
        return {"id": name, "knowledge": [{"sentences": sentences}], "turns": turns}

    many, long = [f"tea {number}" for number in range(5000)], "moon " * 6000
    odd = [
        dialogue("empty pool", [], [{"query": "", "response": "Hello", "gold": []}]),
        dialogue("twice", ["tea", "tea"], [{"query": "Tea?", "gold": ["tea"]}, {"query": "Tea?", "response": "Yes"}]),
        dialogue("huge pool", many, [{"query": "tea 7", "response": "tea", "gold": [many[7]]}] * 2),
        dialogue("long text", [long], [{"query": long, "response": long, "gold": [long]}]),
        dialogue("long talk", ["茶 🍵", "чай"], [{"query": "شاي؟", "response": "🍵", "gold": ["茶 🍵"]}] * 200),
    ]
    for split in ("train", "valid"):
        write_lines(tmp_path / f"{split}.jsonl", odd)
    assert main(command(tmp_path / "run", {"data.path": tmp_path, "mle.epochs": 2, "dual.epochs": 1})) == 0
    lines = read_lines(tmp_path / "run/eval/valid/predictions.jsonl")
    assert len(lines) == 206 and all(0 < line["probability"] <= 1 for line in lines)


@pytest.mark.parametrize(("files", "turns"), [(AUTHORS, 1), (HOLLE, 3)], ids=["authors", "holle"])
def test_a_checkpoint_is_evaluated_on_other_layouts(finished, tmp_path, files, turns):
    flags = [f"--config.data.path={write(tmp_path / 'data', files)}", f"--out={tmp_path}"]
    assert main(["eval", f"--workdir={finished}", *flags]) == 0
    scores = json.loads((tmp_path / "metrics.json").read_text())
    assert scores["turns"] == turns and "single_hit@1" in scores
