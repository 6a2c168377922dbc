import csv
import json
import shutil

import numpy as np
import pytest

from kgc_jax.cli.main import main
from kgc_jax.config.files import SAMPLES
from kgc_jax.experiment.comparing import compare
from kgc_jax.metrics.significance import interval, paired_p_value
from tests.helpers import read_lines, refusal, write_lines
from tests.runs import train_command

pytestmark = pytest.mark.xdist_group("commands")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    for seed in (0, 1):
        assert (
            main(train_command("q2a:demo", {"seed": seed, "data.train_share": 0.05}, folder / f"q2a-seed{seed}")) == 0
        )
    assert main(train_command("tfidf:demo", {}, folder / "=a_b|<i>")) == 0
    return [folder / name for name in ("q2a-seed0", "=a_b|<i>", "q2a-seed1")]


def metrics(run):
    return json.loads((run / "eval/test/metrics.json").read_text())


def test_the_t_test_by_hand():
    # The differences 1, 2, 3 give t = 2 * sqrt(3) on two degrees of freedom, and p = 1 - t / sqrt(2 + t^2).
    assert paired_p_value(np.array([2.0, 7, 3]), np.array([1.0, 5, 0])) == pytest.approx(1 - (12 / 14) ** 0.5)
    assert paired_p_value(np.ones(3), np.ones(3)) == 1


def test_the_interval_counts_dialogues_and_not_turns():
    values = np.arange(400) % 2
    assert interval(values, np.arange(400)) == pytest.approx((0.451, 0.549), abs=0.01)
    assert interval(values.repeat(9), np.arange(400).repeat(9)) == pytest.approx(interval(values, np.arange(400)))


def test_seeds_share_a_row_and_only_the_best_row_is_tested(runs):
    q2a, tfidf = compare(runs)
    assert (q2a.run, q2a.by_seed) == ("q2a", pytest.approx([metrics(run)["accuracy"] for run in runs[::2]]))
    assert q2a.interval[0] < np.mean(q2a.by_seed) < q2a.interval[1]
    assert str(q2a).endswith("*") and tfidf.p_value is None


def test_a_generation_run_gets_the_papers_columns(finished):
    figures = {figure.metric: figure.by_seed[0] for figure in compare([finished])}
    assert figures.keys() >= {"bleu4", "rouge1", "rouge2", "rougeL", "hit@1"}
    assert figures == pytest.approx({name: metrics(finished)[name] for name in figures}, abs=1e-8)


@pytest.mark.parametrize(
    ("form", "name"),
    [("terminal", "=a_b|<i>"), ("markdown", r"=a\_b\|\<i\>"), ("latex", r"=a\_b"), ("csv", "'=a_b|<i>,test")],
)
def test_a_name_stays_text_in_every_format(capsys, runs, form, name):
    assert main(["compare", *map(str, runs), f"--format={form}"]) == 0
    out = capsys.readouterr().out
    assert name in out
    if form == "csv":
        assert float(list(csv.DictReader(out.splitlines()))[1]["mean"]) == pytest.approx(
            metrics(runs[1])["accuracy"], 1e-5
        )


def test_runs_on_different_turns_are_refused(capsys, runs, finished, tmp_path):
    data = shutil.copytree(SAMPLES / "hotels", tmp_path / "data")
    dialogues = read_lines(data / "test.jsonl")
    dialogues[-1]["turns"][0]["query"] = "another greeting"
    write_lines(data / "test.jsonl", dialogues)
    assert main(train_command("q2a", {"data.path": data}, tmp_path / "run")) == 0
    for other in (tmp_path / "run", finished):
        assert "scored on other turns" in refusal(capsys, ["compare", str(runs[0]), str(other)])
    assert "no results for valid" in refusal(capsys, ["compare", str(runs[0]), "--split=valid"])
