"""Commands for whole runs of tiny models, and readers of what they write."""

import os
import socket
import subprocess
import sys

import pytest

from tests.helpers import REFERENCE, ROOT, TINY, read_lines

DIALOGUES = read_lines(REFERENCE / "dialogues.jsonl")
DUKENET = TINY | {
    "model.decoder_layers": 1,
    "model.dropout": 0.1,
    "data.train_pool_size": 4,
    "mle.epochs": 3,
    "mle.frozen_epochs": 1,
    "mle.batch_size": 8,
    "mle.tuned_batch_size": 8,
    "mle.decoder_rate": 3e-3,
    "dual.epochs": 2,
    "dual.batch_size": 8,
    "log_every": 1,
}
SENTNET = {"model.width": 12, "model.blocks": 3, "mle.epochs": 3, "mle.batch_size": 12, "log_every": 2}


def train_command(config, settings, workdir):
    return ["train", f"--config={config}", f"--workdir={workdir}", *(f"--config.{k}={v}" for k, v in settings.items())]


def sentnet(workdir, changes=None):
    return train_command("sentnet:demo", SENTNET | (changes or {}), workdir)


def job(arguments, devices=1, processes=1):
    """The command line and environment of each process of a job. Several meet on the loopback interface."""
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    command = [sys.executable, str(ROOT / f"{arguments[0]}.py"), *arguments[1:]]
    if processes == 1:
        return [command], environment
    with socket.create_server(("127.0.0.1", 0)) as free:
        cluster = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", f"--num-processes={processes}"]
    return [[*command, *cluster, f"--process-id={number}"] for number in range(processes)], environment


def start(arguments, devices=1, processes=1):
    commands, environment = job(arguments, devices, processes)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return [subprocess.Popen(command, env=environment, **pipes) for command in commands]


def finish(processes, status=0, seconds=300):
    """Each process's stdout and stderr."""
    try:
        outputs = [process.communicate(timeout=seconds) for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [status] * len(processes), outputs
    return outputs


def epochs(workdir):
    return [line for line in read_lines(workdir / "metrics.jsonl") if line["kind"] == "epoch"]


def curves(workdir):
    lines = read_lines(workdir / "metrics.jsonl")
    return [{k: v for k, v in line.items() if not k.endswith(("seconds", "devices"))} for line in lines]


def predictions(workdir):
    return read_lines(workdir / "eval" / "test" / "predictions.jsonl")


def assert_alike(ours, theirs):
    """Two runs agree to rounding."""
    for one, other in zip(curves(ours) + predictions(ours), curves(theirs) + predictions(theirs), strict=True):
        assert one == {k: pytest.approx(v, rel=1e-3, abs=1e-4) if isinstance(v, float) else v for k, v in other.items()}
