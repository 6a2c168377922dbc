"""The folder that holds one run. docs/running.md lists its files."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import filelock
import msgspec

from kgc_jax.config.generation import GenerationConfig
from kgc_jax.config.schema import Config
from kgc_jax.config.selection import SelectionConfig
from kgc_jax.data.json_file import json_lines, read_json, write_json
from kgc_jax.data.text_file import any_path, children, is_local, write_whole
from kgc_jax.errors import UserError
from kgc_jax.experiment.weights import FILE, ExportedWeights
from kgc_jax.metrics.summary import Scores
from kgc_jax.pretrained.hub import fetch
from kgc_jax.tasks.task import Dialogues, Task
from kgc_jax.training.checkpoints import Checkpoints

FORMAT = 1

_LOCK = ".lock"


class Manifest(msgspec.Struct):
    format: int
    data: str | None = None  # The fingerprint of the training data; None for imported or exported weights.
    finished_at: int | None = None  # The last step, once the best checkpoint up to it has been evaluated.
    results: dict[str, Scores] = {}  # What that evaluation gave, by split.


class Workdir:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        """A folder, or a `gs://` URL."""
        self.path = any_path(location)

    @classmethod
    def find(cls, location: str | os.PathLike[str]) -> Self:
        """Or an export on huggingface.co. A mistyped folder is not taken for one if its parent exists, or is `runs`."""
        owner = re.fullmatch(r"(\w[\w.-]*)/\w[\w.-]*", location) if isinstance(location, str) else None
        if not owner or owner[1] == "runs" or Path(owner[1]).exists():
            return cls(location)
        return cls(fetch(owner[0], ["workdir.json", "config.json", "assets/*", FILE], "model"))

    @property
    def assets(self) -> Path:
        return self.path / "assets"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def data(self) -> Path:
        return self.path / "data"

    def results(self, name: str) -> Path:
        return self.path / "eval" / name

    def has_checkpoints(self) -> bool:
        exported = ExportedWeights(self.path).exists()
        return self._manifest.exists() and (exported or bool(Checkpoints(self.checkpoints).steps()))

    def weights(self) -> Checkpoints | ExportedWeights:
        exported = ExportedWeights(self.path)
        return exported if exported.exists() else Checkpoints(self.checkpoints)

    def manifest(self) -> Manifest:
        if not self._manifest.exists():
            raise UserError(f"{self.path} is not a workdir: it has no {self._manifest.name}.")
        if (found := read_json(self._manifest, dict).get("format")) != FORMAT:
            raise UserError(f"{self.path} has workdir format {found}, and this kgc_jax reads {FORMAT}; upgrade it.")
        return read_json(self._manifest, Manifest)

    def config(self) -> Config:
        self.manifest()
        kind: Any = GenerationConfig | SelectionConfig
        return read_json(self.path / "config.json", kind)

    def create(self, task: Task, data: str | None) -> None:
        write_json(self._manifest, Manifest(FORMAT, data))
        self.write_config(task.config)
        self.assets.mkdir(exist_ok=True)
        task.save(self.assets)

    def finish(self, step: int, results: dict[str, Scores]) -> None:
        write_json(self._manifest, msgspec.structs.replace(self.manifest(), finished_at=step, results=results))

    def write_config(self, config: Config) -> None:
        write_json(self.path / "config.json", config)

    def write_splits(self, splits: Mapping[str, Dialogues]) -> None:
        """Keep the validation and test data, so that the workdir can be evaluated wherever it goes."""
        self.data.mkdir(exist_ok=True)
        for stale in self.split_files().values():
            stale.unlink()
        for name, dialogues in splits.items():
            write_whole(self.data / f"{name}.jsonl.gz", json_lines(dialogues))

    def split_files(self) -> dict[str, Path]:
        return {path.name.partition(".")[0]: path for path in children(self.data) if path.match("[!.]*.jsonl.gz")}

    def check_is_ours(self) -> None:
        """Refuse a folder of other things. A scheduler's log or a job script may already lie in a new one."""
        if self._manifest.exists():
            self.manifest()
            return
        if self.path.is_file():
            raise UserError(f"{self.path} is a file; --workdir names a folder.")
        for name in ("config.json", "metrics.jsonl", "assets", "checkpoints", "data", "eval", FILE):
            if (self.path / name).exists():
                raise UserError(f"{self.path} is not a workdir, and its {name} would be overwritten.")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other jobs out. The system frees the lock when its process dies. An object store has no locks."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / _LOCK) if is_local(self.path) else None
        try:
            held = lock.acquire(blocking=False) if lock else contextlib.nullcontext()
        except filelock.Timeout:
            raise UserError(f"Another job is using {self.path}.") from None
        with held:
            yield

    @property
    def _manifest(self) -> Path:
        return self.path / "workdir.json"
