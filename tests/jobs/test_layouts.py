"""One device, four devices, and two processes of two."""

import argparse
import shutil

import pytest

from kgc_jax.cli import cluster
from kgc_jax.cli.main import main
from kgc_jax.errors import UserError
from kgc_jax.experiment.workdir import Workdir
from tests.runs import assert_alike, epochs, finish, sentnet, start

BOTH_PHASES = {"mle.epochs": 1, "mle.frozen_epochs": 0, "dual.epochs": 1}  # The dual one has the encoder frozen.


@pytest.mark.parametrize(
    "family", [pytest.param("dukenet", marks=pytest.mark.xdist_group("layouts")), pytest.param("sentnet")]
)
def test_every_layout_trains_alike_and_resumes_on_another(command, tmp_path, family):
    train, settings, longer = {
        "dukenet": (command, BOTH_PHASES | {"tuned_micro_batch_size": 1}, {"dual.epochs": 2}),
        "sentnet": (sentnet, {"mle.epochs": 2, "micro_batch_size": 2}, {"mle.epochs": 3}),
    }[family]
    settings |= {"model.dropout": 0}
    whole = {"tuned_micro_batch_size": 12} if family == "dukenet" else {"micro_batch_size": 64}
    assert main(train(tmp_path / "one", settings | whole)) == 0
    finish(start(train(tmp_path / "four", settings), devices=4))
    leader, follower = finish(start(train(tmp_path / "two by two", settings), devices=2, processes=2))
    assert "turns" in leader[0] and "epoch" in leader[1] and "turns" not in follower[0] and "epoch" not in follower[1]
    for layout in ("four", "two by two"):
        assert epochs(tmp_path / layout)[0]["devices"] == 4
        assert_alike(tmp_path / layout, tmp_path / "one")

    for layout in ("one", "four", "two by two"):
        assert main(train(tmp_path / layout, settings | whole | longer)) == 0
        assert_alike(tmp_path / layout, tmp_path / "one")


def test_two_processes_resume_and_evaluate_a_run_of_one(unbroken, tmp_path):
    workdir = shutil.copytree(unbroken, tmp_path / "run")
    shutil.rmtree(workdir / "eval")
    finish(start(["eval", f"--workdir={workdir}"], devices=2, processes=2))
    assert_alike(workdir, unbroken)
    with Workdir(workdir).locked():
        assert "Another job" in finish(start(sentnet(workdir), devices=2, processes=2), status=2)[0][1]
    finish(start(sentnet(workdir, {"mle.epochs": 4}), devices=2, processes=2))
    assert [line["devices"] for line in epochs(workdir)][2:] == [epochs(unbroken)[0]["devices"], 4]


def plan(arguments=(), has_tpu=False, **environment):
    parser = argparse.ArgumentParser()
    cluster.add_flags(parser)
    return cluster.plan(parser.parse_args(arguments), environment, has_tpu)


def test_a_job_looks_for_others_only_if_something_says_that_there_are_any():
    assert plan() is plan(SLURM_NTASKS="4") is plan(SLURM_STEP_NUM_TASKS="1") is plan(OMPI_COMM_WORLD_SIZE="1") is None
    assert plan(has_tpu=True, JAX_PLATFORMS="cpu") is None
    assert plan(has_tpu=True) == {}
    assert plan(SLURM_STEP_NUM_TASKS="2") == {"cluster_detection_method": "slurm"}
    assert plan(SLURM_STEP_NUM_TASKS="2", OMPI_COMM_WORLD_SIZE="8") == {"cluster_detection_method": "ompi"}
    flags = ["--coordinator=127.0.0.1:1", "--num-processes=2", "--process-id=1"]
    assert plan(flags, SLURM_STEP_NUM_TASKS="2")["cluster_detection_method"] == "deactivate"
    for faulty in (flags[:2], [*flags[:2], "--process-id=2"]):
        with pytest.raises(UserError, match="Give all of"):
            plan(faulty)
