"""A run's curves, as `metrics.jsonl` and as TensorBoard events."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboardX import SummaryWriter


class RunLog:
    def __init__(self, folder: Path, step: int) -> None:
        """Open the log of a run that goes on from `step`. Later lines describe lost work, and are dropped."""
        self._path = folder / "metrics.jsonl"
        with self._path.open("a+b") as file:
            file.seek(0)
            file.truncate(sum(len(line) for line in file if line.endswith(b"\n") and json.loads(line)["step"] <= step))
        self._events = SummaryWriter(str((folder / "tensorboard").resolve()), purge_step=step + 1)

    def write(self, kind: str, step: int, values: Mapping[str, Any]) -> None:
        with self._path.open("a") as file:
            print(json.dumps({"kind": kind, "step": step, **values}), file=file)
        for name, value in values.items():
            if isinstance(value, float):
                self._events.add_scalar(f"{kind}/{name}".replace("@", "_at_"), value, step)

    def close(self) -> None:
        self._events.close()
