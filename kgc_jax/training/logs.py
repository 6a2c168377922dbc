"""A run's curves, as `metrics.jsonl` and as TensorBoard events."""

import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kgc_jax.data.json_file import json_lines, read_records
from kgc_jax.data.text_file import is_local, write_whole
from kgc_jax.training import hosts

METRICS_FILE = "metrics.jsonl"

_FLUSH_SECONDS = 10


def read_curves(folder: Path) -> list[dict[str, Any]]:
    path = folder / METRICS_FILE
    return [record.decode(dict) for record in read_records(path)] if path.exists() else []


class RunLog:
    """`metrics.jsonl` is replaced whole and never appended to, so no fault leaves half a line in it,
    and an object store can hold it. Only the leader writes."""

    def __init__(self, folder: Path, step: int) -> None:
        """Open the log of a run that goes on from `step`. Later lines describe lost work, and are dropped."""
        from tensorboardX import event_file_writer  # It imports PyTorch if it can, and only training needs it.
        from tensorboardX.proto import event_pb2

        self._event_type = event_pb2.Event
        self._path, self._flushed = folder / METRICS_FILE, time.monotonic()
        self._lines = {(line["kind"], line["step"]): line for line in read_curves(folder) if line["step"] <= step}
        self._events, self._board = None, folder / "tensorboard"
        self._staging = None if is_local(folder) else tempfile.TemporaryDirectory()
        if hosts.is_leader():
            self._board.mkdir(exist_ok=True)
            prefix = Path(self._staging.name if self._staging else self._board, "events")
            # SummaryWriter would write from a thread whose death, on a full disk, blocks its caller for ever.
            self._events = event_file_writer.EventsWriter(str(prefix), f".{time.time_ns()}")
            self._event(step + 1, session_log={"status": "START"})

    def write(self, kind: str, step: int, values: Mapping[str, Any]) -> None:
        self._lines[kind, step] = {"kind": kind, "step": step, **values}
        numbers = {f"{kind}/{name}".replace("@", "_at_"): v for name, v in values.items() if isinstance(v, float)}
        self._event(step, summary={"value": [{"tag": tag, "simple_value": value} for tag, value in numbers.items()]})
        if time.monotonic() - self._flushed > _FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        if self._events:
            write_whole(self._path, json_lines(self._lines.values()))
            self._events.flush()
            for file in Path(self._staging.name).iterdir() if self._staging else ():
                write_whole(self._board / file.name, [file.read_bytes()])
        self._flushed = time.monotonic()

    def close(self) -> None:
        self.flush()
        if self._events:
            self._events.close()
        if self._staging:
            self._staging.cleanup()

    def _event(self, step: int, **content: Any) -> None:
        if self._events:
            self._events.write_event(self._event_type(wall_time=time.time(), step=step, **content))
