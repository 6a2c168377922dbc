"""Our speed beside PyTorch programs that do the originals' work, on the same hardware and in one run.

It runs on a GPU if JAX has one; PyTorch must then have it too. The two sides take turns, each in a process of its own.
"""

import argparse
import importlib.metadata
import json
import os
import platform
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from kgc_jax.cli import process
from kgc_jax.cli.flags import positive
from kgc_jax.config.files import load_config
from kgc_jax.config.keys import override

WIZARD_TRAINING_TURNS = 83_247
KINDS = ("frozen", "tuned", "dual")

_DETAILS = """{turns} turns in {dtype}. Compilation took {compilation:.0f} s in the first round.
Fine-tuning peaked at {memory:.1f} GB, and {padding:.1%} of its encoder's positions were padding.
The frozen encoder reached {encoder:.0f} GFLOP/s on real tokens, and one large product {peak:.0f}.
At this rate the paper's training takes {hours:.1f} hours."""

Figures = dict[str, Any]


def timed(job: Callable[[], object]) -> float:
    import jax

    started = time.perf_counter()
    jax.block_until_ready(job())
    return time.perf_counter() - started


def dukenet(file: str, count: str) -> Figures:
    """Seconds per turn. An epoch that fills the encoder's cache is timed with it, and compilation apart."""
    import jax
    import numpy as np

    from kgc_jax.data.readers.dialogues import read_dialogues
    from kgc_jax.layers.linear import matmul
    from kgc_jax.pretrained.encoder import Encoder
    from kgc_jax.tasks.generation.task import GenerationTask, GenerationTraining
    from kgc_jax.training.phases import Phase
    from kgc_jax.training.state import State

    config, dialogues, compiling = load_config("dukenet"), read_dialogues(Path(file))[: int(count)], [0.0]
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, duration_secs, **_: compiling.append(duration_secs * event.endswith("backend_compile_duration"))
    )
    task = GenerationTask(config, Encoder.from_pretrained(config.model.encoder))
    state, table = State.start(task.initial_params()), task.table(dialogues)
    figures: Figures = {"turns": len(table), "device": jax.devices()[0].device_kind, "dtype": str(task.model.dtype)}

    def epoch(training: GenerationTraining, phase: Phase) -> object:
        batches = training.epoch(phase, state.params, phase.rng(config.seed, phase.epochs.start))
        return [state.advance(phase, batch(), config.seed) for batch in batches], state.params

    def per_turn(job: Callable[[], object]) -> float:
        return timed(job) / len(table)

    # The decoder is still untrained, so it writes to the length limit.
    figures["evaluation"] = [per_turn(partial(task.evaluate, state.params, dialogues)) for _ in range(2)][-1]
    encoding = per_turn(partial(task.predictor.encode, state.params, table))
    for kind, phase in zip(KINDS, task.phases, strict=True):
        state.optimizers = phase.start_optimizers(state.params, state.optimizers)
        training = GenerationTraining(task, table, dialogues)
        figures[kind] = [per_turn(partial(epoch, training, phase)) for _ in range(2)][-1]
        figures[kind] += encoding / len(phase.epochs) * bool(phase.frozen)
        if not phase.frozen:
            peak = (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use")
            figures["memory"] = (peak or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024) / 1e9
            packed = [own.texts for batch in training.epoch(phase, {}, phase.rng(0, 6)) for own in batch()]
            figures["padding"] = 1 - sum(int(own.lengths.sum()) for own in packed) / sum(own.ids.size for own in packed)

    weights = sum(leaf.size for leaf in jax.tree.leaves(task.param_shapes["encoder"]["layers"]))
    square = jax.device_put(np.ones((2048, 2048), np.float32))
    product = jax.jit(partial(matmul, dtype=task.model.dtype))
    figures["peak"] = 2 * 2048**3 / min(timed(partial(product, square, square)) for _ in range(5)) / 1e9
    figures["encoder"] = 2 * weights * float(table.texts.lengths.sum()) / len(table) / encoding / 1e9
    return figures | {"compilation": sum(compiling)}


def sentnet(folder: str) -> Figures:
    from kgc_jax.tasks.selection.family import set_up
    from kgc_jax.training.state import State

    task, training, *_ = set_up(override(load_config("sentnet"), {"data.path": folder}), None)
    assert training is not None
    state, phase = State.start(task.initial_params()), task.phases[0]
    state.optimizers = phase.start_optimizers(state.params, {})

    def epoch(number: int) -> object:
        return [state.advance(phase, batch(), 0) for batch in training.epoch(phase, {}, phase.rng(0, number))]

    return {"SEntNet epoch": statistics.fmean([timed(partial(epoch, number)) for number in range(1, 6)][1:])}


def pytorch(job: str, argument: str) -> Figures:
    import torch

    from benchmarks.pytorch import dukenet, sentnet
    from kgc_jax.data.splits import read_selection_data

    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    if job == "sentnet":
        config = override(load_config("sentnet"), {"data.path": argument})
        return {"SEntNet epoch": sentnet.seconds_per_epoch(read_selection_data(config.data))}
    return dukenet.seconds_per_turn(load_config("dukenet").model.encoder, autocast=argument == "autocast")


def apart(cache: str, *arguments: object) -> Figures:
    command = [sys.executable, "-m", "benchmarks.speed", "--job", *map(str, arguments)]
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1], env=environment).splitlines()[-1])


def one_round(flags: argparse.Namespace, run: Callable[..., Figures]) -> tuple[Figures, Figures, Figures]:
    """Ours, PyTorch's, and PyTorch's with autocast."""
    ours = run("dukenet", flags.dialogues.resolve(), flags.count)
    theirs, rounded = (run("pytorch", "dukenet", mode) for mode in ("", "autocast"))
    for figures in (ours, theirs, rounded):
        figures["schedule"] = 5 * sum(figures[kind] for kind in KINDS)
    if flags.babi:
        ours |= run("sentnet", flags.babi.resolve())
        theirs |= run("pytorch", "sentnet", flags.babi.resolve())
    return ours, theirs, rounded


def row(job: str, ours: Sequence[Figures], *others: Sequence[Figures]) -> list[object]:
    """Medians over the rounds, and the range of each ratio."""
    cells: list[object] = [job, statistics.median(own[job] for own in ours)]
    for theirs in (side for side in others if job in side[0]):
        ratios = [other[job] / own[job] for own, other in zip(ours, theirs, strict=True)]
        cells.append(statistics.median(other[job] for other in theirs))
        cells.append(f"{statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})")
    return cells


def main() -> None:
    from tabulate import tabulate

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dialogues", type=Path, help="a file of dialogues with real pools")
    parser.add_argument("babi", type=Path, nargs="?", help="dialog bAbI's folder, for SEntNet's row")
    parser.add_argument(
        "--count", type=positive, default=5, help="dialogues to use; a GPU needs 30 to fill its batches"
    )
    parser.add_argument("--rounds", type=positive, default=3)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        ours, *others = zip(*(one_round(flags, partial(apart, cache)) for _ in range(flags.rounds)), strict=True)

    rows = [row(job, ours, *others) for job in (*KINDS, "schedule", "evaluation", "SEntNet epoch") if job in ours[0]]
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in ("jax", "torch", "transformers"))
    header = ["seconds a turn", "ours", "PyTorch", "ratio", "with autocast", "ratio"]
    details = ours[0] | {name: statistics.median(own[name] for own in ours) for name in ("schedule", "encoder", "peak")}
    details["memory"] = max(own["memory"] for own in ours)
    print(f"{details['device']}, {platform.machine()} with {os.cpu_count()} cores; {versions}")
    print(tabulate(rows, header, "pipe", floatfmt=".3g"))
    print(_DETAILS.format(hours=details["schedule"] * WIZARD_TRAINING_TURNS / 3600, **details))


if __name__ == "__main__":
    process.prepare()  # Before JAX is imported, as the commands do.
    match sys.argv[1:]:
        case ["--job", name, *arguments]:
            jobs: dict[str, Callable[..., Figures]] = {"dukenet": dukenet, "sentnet": sentnet, "pytorch": pytorch}
            print(json.dumps(jobs[name](*arguments)))
        case _:
            main()
