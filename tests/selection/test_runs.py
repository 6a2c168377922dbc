"""Whole runs on the demo sample, through the command line."""

import json
import re
import shutil

import numpy as np
import pytest

from kgc_jax.cli.main import main
from kgc_jax.config.files import SAMPLES, load_config
from kgc_jax.config.keys import override
from kgc_jax.experiment import studies
from kgc_jax.experiment.workdir import Workdir
from kgc_jax.tasks.selection.family import load, training_share
from kgc_jax.training.checkpoints import Checkpoints
from tests.data.layouts import BABI, write
from tests.helpers import SHARED, needs, read_lines, refusal, write_lines
from tests.runs import SENTNET, predictions, sentnet, train_command

pytestmark = pytest.mark.xdist_group("selection")


def accuracy(workdir, split="test"):
    return json.loads((workdir / "eval" / split / "metrics.json").read_text())["accuracy"]


@pytest.mark.parametrize(
    ("name", "least"), [("sentnet", 85), ("entnet", 85), ("dqmemnn", 80), ("hhcn", 95), ("q2a", 50), ("tfidf", 5)]
)
def test_each_demo_learns_and_its_workdir_predicts_alone(tmp_path, name, least):
    data = shutil.copytree(SAMPLES / "hotels", tmp_path / "data")
    schedule = {"mle.epochs": 16, "mle.rate": 0.02, "model.width": 24} if least > 50 else {}
    if name == "hhcn":
        schedule |= {"mle.epochs": 5, "model.utterance_width": 8, "model.character_width": 4}
    assert main(train_command(f"{name}:demo", schedule | {"data.path": data}, tmp_path / "run")) == 0
    assert accuracy(tmp_path / "run") > least
    before = predictions(tmp_path / "run")
    assert set(before[0]) == {"dialogue", "turn", "response"} | ({"probability"} if name != "tfidf" else set())

    shutil.rmtree(data)
    shutil.rmtree(tmp_path / "run/eval")
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    assert main(["eval", f"--workdir={moved}"]) == 0
    assert predictions(moved) == before


def test_babi_is_evaluated_on_both_test_splits_and_on_single_files(tmp_path):
    folder = write(tmp_path / "babi", BABI)
    assert main(train_command("q2a", {"data.path": folder}, tmp_path / "run")) == 0
    assert (
        main(["eval", f"--workdir={tmp_path / 'run'}", f"--data={next(folder.glob('*OOV.txt'))}", f"--out={tmp_path}"])
        == 0
    )
    assert read_lines(tmp_path / "predictions.jsonl") == read_lines(tmp_path / "run/eval/test_oov/predictions.jsonl")

    new = write_lines(tmp_path / "new.jsonl", [{"id": "a", "turns": [{"query": "hi", "response": "not listed"}]}])
    assert main(["eval", f"--workdir={tmp_path / 'run'}", f"--data={new}"]) == 0
    assert accuracy(tmp_path / "run", "data-new") == 0


@needs(SHARED / "dialog_babi")
@pytest.mark.parametrize(("variant", "expected"), [("task5", 57.07), ("dstc2", 21.87)])
def test_q2a_gives_the_published_figures(tmp_path, variant, expected):
    assert main(train_command(f"q2a:{variant}", {"data.path": SHARED / "dialog_babi"}, tmp_path)) == 0
    assert accuracy(tmp_path) == pytest.approx(expected, abs=0.005)


def test_the_other_familys_data_and_workdirs_are_refused(capsys, command, data, tmp_path):
    assert "candidates.txt" in refusal(capsys, sentnet(tmp_path, {"data.path": data}))
    assert "no pools" in refusal(capsys, command(tmp_path, {"data.path": SAMPLES / "hotels"}))
    assert main(train_command("q2a:demo", {}, tmp_path)) == 0
    assert "family was selection" in refusal(capsys, command(tmp_path))
    assert "model.name was q2a" in refusal(capsys, sentnet(tmp_path))
    assert "cannot be set" in refusal(capsys, sentnet(tmp_path, {"model.name": "q2a"}))


def test_a_warm_start_keeps_the_vocabulary_and_refuses_new_responses(capsys, tmp_path):
    assert main(sentnet(tmp_path / "old")) == 0
    warm = {"init_from": tmp_path / "old", "data.train_share": 0.02}
    assert main(sentnet(tmp_path / "new", warm | {"mle.epochs": 0})) == 0
    assert predictions(tmp_path / "new") == predictions(tmp_path / "old")
    other = warm | {"data.path": write(tmp_path / "babi", BABI)}
    assert "has no candidate" in refusal(capsys, sentnet(tmp_path / "other", other))


def test_smaller_shares_are_parts_of_larger_ones(hotels):
    def share(size, seed):
        config = override(load_config("sentnet"), {"data.train_share": size, "seed": seed})
        return {own.id for own in training_share(hotels.splits["train"], config)}

    assert share(0.1, 0) < share(0.5, 0) != share(0.5, 1)
    assert [len(share(size, 0)) for size in (0.001, 0.1, 1)] == [1, 8, 80]


def test_the_studies_write_tables_and_plots_and_share_their_runs(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(studies, "SHARES", (0.5, 1.0))
    monkeypatch.setattr(studies, "MODELS", {name: studies.MODELS[name] for name in ("q2a", "entnet", "sentnet")})
    (vectors := tmp_path / "vectors.txt").write_text("hotel " + " ".join(map(str, range(12))))
    flags = ["--variants=demo", f"--out={tmp_path}", *(f"--config.{k}={v}" for k, v in SENTNET.items())]

    def study(name, *more):
        assert main(["study", name, *flags, *more]) == 0
        out, progress = capsys.readouterr()
        assert out == (tmp_path / f"{name}.md").read_text(encoding="utf-8")
        return out, progress.count("already finished")

    table, skipped = study("accuracy", "--seeds=2")
    mean = np.mean([accuracy(tmp_path / f"sentnet-demo-seed{seed}") for seed in (0, 1)])
    assert re.search(rf"SEntNet +\| +{mean:.1f} ± ", table) and not skipped
    table, skipped = study("data", "--seeds=1")
    assert re.search(r"\| 50% .*\n\| 100% ", table) and skipped == 2
    table, skipped = study("embeddings", "--seeds=1", f"--vectors={vectors}")
    assert len(table.splitlines()) == 6 and skipped == 1
    assert all((tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG") for name in ("data", "embeddings"))

    for folder in tmp_path.glob("*vectors=vectors*"):
        workdir = Workdir(folder)
        task = load(workdir.config(), workdir.assets)
        table = Checkpoints(workdir.checkpoints).params("last", task.param_shapes)[1]["words"]["embedding"]
        kept = np.array_equal(table, task.initial_params()["words"]["embedding"])
        assert kept == ("update_vectors=False" in folder.name)
