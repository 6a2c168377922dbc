"""What can go wrong in a batch job, and that it loses nothing."""

import contextlib
import resource
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

from benchmarks.kill_and_resume import outcome
from kgc_jax.cli.main import main
from kgc_jax.training import devices
from kgc_jax.training.checkpoints import Checkpoints
from kgc_jax.training.phases import Progress
from kgc_jax.training.state import State
from tests.helpers import read_lines, refusal
from tests.runs import assert_alike, curves, predictions, sentnet

pytestmark = pytest.mark.xdist_group("faults")

DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "overwritten": lambda path: path.write_bytes(b"x" * path.stat().st_size),
    "removed": lambda path: path.unlink(),
}


@pytest.fixture
def workdir(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "run [1]")


def before_step(monkeypatch, step, action):
    advance = State.advance

    def act_and_advance(state, *arguments):
        if state.progress.step + 1 == step:
            action(state)
        return advance(state, *arguments)

    monkeypatch.setattr(State, "advance", act_and_advance)


def damage(folder, how):
    """The data of one array."""
    for path in list(folder.rglob("params.output.L.kernel/0*")):
        DAMAGE[how](path)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # Orbax abandons its other reads.
@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_checkpoint_falls_back_loudly(capsys, unbroken, workdir, how):
    damage(workdir / "checkpoints/21", how)
    assert "21: the checkpoint cannot be read" in refusal(capsys, ["eval", f"--workdir={workdir}", "--checkpoint=last"])
    assert main(sentnet(workdir)) == 0
    assert "Falling back to step 14" in capsys.readouterr().err
    assert outcome(workdir) == outcome(unbroken)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_run_with_no_sound_checkpoint_is_left_as_it_is(capsys, unbroken, workdir):
    damage(workdir / "checkpoints", "cut")
    assert main(sentnet(workdir)) == 2
    assert "No earlier one is left" in capsys.readouterr().err
    assert curves(workdir) == curves(unbroken) and Checkpoints(workdir / "checkpoints").steps() == [14, 21]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("room", [0, 3000], ids=["for nothing", "for the log"])
def test_a_full_disk_stops_the_run_with_its_last_checkpoint_whole(capsys, monkeypatch, unbroken, tmp_path, room):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with monkeypatch.context() as patch, contextlib.ExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
        before_step(patch, 10, lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1])))
        status = main(sentnet(tmp_path))
    assert status == 2 and ("14: the checkpoint " * bool(room) + "cannot be written") in capsys.readouterr().err
    assert Checkpoints(tmp_path / "checkpoints").steps() == [7]
    assert main(sentnet(tmp_path)) == 0
    assert outcome(tmp_path) == outcome(unbroken)


@pytest.mark.parametrize("step", [10, 14])
def test_a_loss_that_is_not_finite_overwrites_nothing(capsys, monkeypatch, unbroken, tmp_path, step):
    def poison(state):
        state.params = devices.replicate(jax.tree.map(lambda x: x * np.nan, devices.unreplicate(state.params)))

    with monkeypatch.context() as patch:
        before_step(patch, step, poison)
        assert main(sentnet(tmp_path, {"checkpoint_seconds": 0})) == 2
    assert f"is nan at step {step}" in capsys.readouterr().err
    assert Checkpoints(tmp_path / "checkpoints").find("last") == step - 1
    assert main(sentnet(tmp_path)) == 0
    assert outcome(tmp_path) == outcome(unbroken)


def test_a_newer_format_is_refused_by_name(capsys, workdir):
    (workdir / "workdir.json").write_text('{"format": 2}')
    for arguments in (sentnet(workdir), ["eval", f"--workdir={workdir}"]):
        assert "format 2" in refusal(capsys, arguments)


def test_running_out_of_memory_names_the_setting(capsys, monkeypatch, tmp_path):
    before_step(monkeypatch, 1, lambda _: jnp.ones(2**46).block_until_ready())
    assert main(sentnet(tmp_path)) == 2
    assert "Lower --config.micro_batch_size (now 16)" in capsys.readouterr().err


def test_evaluation_works_while_training_runs(monkeypatch, unbroken, tmp_path):
    statuses = []
    before_step(monkeypatch, 9, lambda _: statuses.append(main(["eval", f"--workdir={tmp_path}", "--split=valid"])))
    assert main(sentnet(tmp_path, {"checkpoint_seconds": 0})) == 0
    assert statuses == [0] and read_lines(tmp_path / "eval/valid/predictions.jsonl")
    assert outcome(tmp_path)["arrays"] == outcome(unbroken)["arrays"]


def test_evaluation_moves_on_if_its_checkpoint_is_pruned_under_it(monkeypatch, unbroken, workdir):
    arrays, pruned = Checkpoints.arrays, []
    shutil.move(workdir / "checkpoints/21", workdir / "unsaved")

    def prune_and_read(checkpoints, step, *arguments):
        if not pruned:
            pruned.append(shutil.move(workdir / "unsaved", workdir / "checkpoints/21"))
            shutil.rmtree(workdir / "checkpoints" / str(step))
        return arrays(checkpoints, step, *arguments)

    monkeypatch.setattr(Checkpoints, "arrays", prune_and_read)
    assert main(["eval", f"--workdir={workdir}"]) == 0
    assert predictions(workdir) == predictions(unbroken)


def test_only_the_best_and_the_last_two_checkpoints_are_kept(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    (tmp_path / "3.orbax-checkpoint-tmp").mkdir()
    for step, score in enumerate([1.0, 5.0, 5.0, None, 2.0, None], start=4):
        checkpoints.save(Progress(step=step), {"w": np.full(2, step)}, {})
        checkpoints.wait(score)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["6", "8", "9", "scores.json"]
    assert checkpoints.params("best", {"w": np.zeros(2, int)})[1]["w"].tolist() == [6, 6]


def test_the_profiler_and_tensorboard_write_beside_the_run(unbroken, tmp_path):
    assert main(sentnet(tmp_path, {"profile": True})) == 0
    assert list(tmp_path.glob("tensorboard/plugins/profile/*/*.xplane.pb"))
    assert_alike(tmp_path, unbroken)

    data, points = next(tmp_path.glob("tensorboard/events.*")).read_bytes(), []
    while data:  # A record is a length, a checksum, an event and a checksum.
        size = int.from_bytes(data[:8], "little")
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        points += [(event.step, value.simple_value) for value in event.summary.value if value.tag == "step/mle/loss"]
    assert points == [(c["step"], np.float32(c["mle/loss"])) for c in curves(tmp_path) if c["kind"] == "step"]


def test_bfloat16_keeps_float32_weights_and_much_the_same_losses(unbroken, tmp_path):
    assert main(sentnet(tmp_path, {"dtype": "bfloat16"})) == 0
    assert list(map(len, outcome(tmp_path)["arrays"])) == list(map(len, outcome(unbroken)["arrays"]))
    ours, theirs = ([line["mle/loss"] for line in curves(folder)] for folder in (tmp_path, unbroken))
    assert ours == pytest.approx(theirs, rel=0.05) and ours != theirs
