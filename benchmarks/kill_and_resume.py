"""Kill a run again and again with SIGKILL, and check that it ends, bit for bit, as an unbroken one does.

python benchmarks/kill_and_resume.py KILLS --config=... [--config.KEY=VALUE ...]
"""

import itertools
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

Launch = Callable[[Path], Sequence[subprocess.Popen[Any]]]
"""Starts the processes of a job on a workdir."""


class Moment(NamedTuple):
    """`delay` seconds after the checkpoint of `step`, or a later one, has appeared or has begun to."""

    step: int
    kind: str
    delay: float


def choose_moments(unbroken: Path, count: int, rng: random.Random) -> list[Moment]:
    """Each change of phase, and then random steps, of which every other is hit while it is being saved."""
    epochs = [line for line in _curves(unbroken) if line["kind"] == "epoch"]
    changes = [
        a["step"] for a, b in itertools.pairwise(epochs) if any(a.get(k) != b.get(k) for k in ("phase", "encoder"))
    ]
    steps = rng.sample(sorted(set(range(1, epochs[-1]["step"])) - set(changes)), max(count - len(changes), 0))
    kinds = ["at a change of phase"] * len(changes) + ["in a save", "at random"] * len(steps)
    pause = min(line["seconds"] for line in epochs) / epochs[0]["step"]
    moments = [Moment(s, k, 0 if k == "in a save" else rng.uniform(0, pause)) for s, k in zip(changes + steps, kinds)]  # noqa: B905
    return sorted(moments[:count])


def kill_at(moment: Moment, launch: Launch, workdir: Path) -> bool:
    """Kill the job's last process, and the others a little later. False if the job ended first."""
    pattern = "[0-9]*.orbax*" if moment.kind == "in a save" else "[0-9]*"

    def found() -> set[tuple[int, str]]:
        paths = (workdir / "checkpoints").glob(pattern)
        return {
            (int(path.name.partition(".")[0]), path.name) for path in paths if ("." in path.name) == ("." in pattern)
        }

    before, processes = found(), launch(workdir)
    try:
        while all(step < moment.step for step, _ in found() - before):
            if (status := processes[0].poll()) is not None:
                assert status == 0, f"the job failed with status {status}"
                return False
            time.sleep(0.002)
        time.sleep(moment.delay)
        return True
    finally:
        for process in reversed(processes):
            process.kill()
            process.communicate()
            time.sleep(0.3 * (len(processes) > 1))


def outcome(workdir: Path) -> dict[str, Any]:
    """The last weights and optimiser states, the predictions, and the log without its times."""
    import jax
    import orbax.checkpoint as ocp

    last = max(int(path.name) for path in (workdir / "checkpoints").iterdir() if path.name.isdecimal())
    tree = ocp.PyTreeCheckpointer().restore((workdir / "checkpoints" / str(last)).resolve())
    return {
        "arrays": [leaf.tobytes() for leaf in jax.tree.leaves([tree["params"], tree["optimizers"]])],
        "predictions": [path.read_bytes() for path in sorted(workdir.glob("eval/*/predictions.jsonl"))],
        "log": [{k: v for k, v in line.items() if not k.endswith("seconds")} for line in _curves(workdir)],
    }


def _curves(workdir: Path) -> list[dict[str, Any]]:
    from kgc_jax.training.logs import read_curves

    return read_curves(workdir)


def main(kills: int, flags: Sequence[str]) -> None:
    def launch(workdir: Path) -> list[subprocess.Popen[Any]]:
        command = [sys.executable, str(Path(__file__).parents[1] / "train.py"), *flags, f"--workdir={workdir}"]
        return [subprocess.Popen([*command, "--config.checkpoint_seconds=0"], stdout=subprocess.DEVNULL)]

    with tempfile.TemporaryDirectory() as scratch:
        unbroken, broken = Path(scratch, "unbroken"), Path(scratch, "broken")
        assert launch(unbroken)[0].wait() == 0
        moments = choose_moments(unbroken, kills, random.Random(0))
        done = Counter(moment.kind for moment in moments if kill_at(moment, launch, broken))
        assert launch(broken)[0].wait() == 0
        expected, got = outcome(unbroken), outcome(broken)
    print(f"{done.total()} kills: {', '.join(f'{count} {kind}' for kind, count in done.items())}")
    print(*(f"{name}: {'equal' if got[name] == expected[name] else 'DIFFERENT'}" for name in expected), sep="\n")
    sys.exit(got != expected)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
