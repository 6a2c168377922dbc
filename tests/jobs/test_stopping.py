"""Signals and kills, with dropout on."""

import random
import signal
import subprocess
import sys
import time

import pytest

from benchmarks.kill_and_resume import Moment, choose_moments, kill_at, outcome
from kgc_jax.cli.main import main
from kgc_jax.stopping import REQUEUE
from kgc_jax.training.checkpoints import Checkpoints
from kgc_jax.training.state import State
from tests.helpers import ROOT
from tests.runs import finish, sentnet, start

EVERY_STEP = {"checkpoint_seconds": 0}


def last_step(workdir):
    return Checkpoints(workdir / "checkpoints").find("last")


@pytest.mark.xdist_group("commands")
def test_dukenet_stopped_anywhere_in_any_phase_ends_as_an_unbroken_run(monkeypatch, command, finished, tmp_path):
    """An epoch has two steps, so a signal after an odd one stops training, and after an even one validation."""
    advance, stops = State.advance, []

    def advance_and_signal(state, *arguments):
        logs = advance(state, *arguments)
        if state.progress.step in (1, 2, 3, 6, 7, 10):
            signal.raise_signal(signal.SIGTERM if state.progress.step % 2 else signal.SIGINT)
        return logs

    monkeypatch.setattr(State, "advance", advance_and_signal)
    while (status := main(command(tmp_path))) == REQUEUE:
        stops.append(last_step(tmp_path))
    assert (status, stops) == (0, [1, 2, 3, 6, 7, 10])
    assert outcome(tmp_path) == outcome(finished)


def test_sigkill_at_random_moments_changes_nothing(unbroken, tmp_path):
    for moment in choose_moments(unbroken, 3, random.Random(1)):
        assert kill_at(moment, lambda workdir: start(sentnet(workdir, EVERY_STEP)), tmp_path)
    finish(start(sentnet(tmp_path)))  # A dead job's lock does not block it.
    assert outcome(tmp_path) == outcome(unbroken)


def test_two_processes_survive_a_signal_to_one_and_the_death_of_one(tmp_path):
    def launch(workdir, changes=EVERY_STEP):
        return start(sentnet(workdir, {"mle.epochs": 2} | changes), devices=2, processes=2)

    finish(launch(tmp_path / "unbroken", {}))
    assert kill_at(Moment(3, "at random", 0.01), launch, tmp_path / "run")
    killed_at, processes = last_step(tmp_path / "run"), launch(tmp_path / "run")
    while last_step(tmp_path / "run") == killed_at and processes[0].poll() is None:
        time.sleep(0.01)
    processes[1].terminate()
    (_, progress), _ = finish(processes, status=REQUEUE, seconds=30)
    assert f"Stopping at step {last_step(tmp_path / 'run')}," in progress
    finish(launch(tmp_path / "run", {}))
    assert outcome(tmp_path / "run") == outcome(tmp_path / "unbroken")


@pytest.mark.parametrize("body", ["time.sleep(60)", "with stopping.deferred(): time.sleep(60)"])
def test_a_job_that_cannot_stop_itself_is_ended_in_time(body):
    program = f"""
import os, sys, threading, time
from kgc_jax import stopping
stopping.GRACE_SECONDS = 0.5
try:
    with stopping.listening():
        threading.Timer(0.2, os.kill, (os.getpid(), 15)).start()
        {body}
except stopping.Stopped:
    sys.exit(3)
"""
    status = subprocess.run([sys.executable, "-c", program], cwd=ROOT, timeout=20).returncode
    assert status == (REQUEUE if "deferred" in body else 3)
