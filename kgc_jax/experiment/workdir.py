"""The folder that holds one run. docs/workdir.md lists its files."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import filelock
import msgspec

from kgc_jax.config.schema import Config
from kgc_jax.data.dialogue import Splits
from kgc_jax.data.json_file import json_lines, read_json, write_json
from kgc_jax.data.text_file import write_whole
from kgc_jax.errors import UserError
from kgc_jax.metrics.scores import Scores
from kgc_jax.pretrained.encoder import Encoder

FORMAT = 1

_LOCK = ".lock"


class Manifest(msgspec.Struct):
    format: int
    data: str | None = None  # The fingerprint of the training data; None for imported weights.
    finished_at: int | None = None  # The last step, once the best checkpoint up to it has been evaluated.
    results: dict[str, Scores] = {}  # What that evaluation gave, by split.


@dataclass(frozen=True)
class Workdir:
    path: Path

    @property
    def encoder(self) -> Path:
        return self.path / "encoder"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def data(self) -> Path:
        return self.path / "data"

    def results(self, name: str) -> Path:
        return self.path / "eval" / name

    def has_checkpoints(self) -> bool:
        return self._manifest.exists() and any(path.name.isdigit() for path in self.checkpoints.glob("*"))

    def manifest(self) -> Manifest:
        if not self._manifest.exists():
            raise UserError(f"{self.path} is not a workdir: it has no {self._manifest.name}.")
        if (found := read_json(self._manifest, dict).get("format")) != FORMAT:
            raise UserError(f"{self.path} has workdir format {found}, and this kgc_jax reads {FORMAT}; upgrade it.")
        return read_json(self._manifest, Manifest)

    def config(self) -> Config:
        self.manifest()
        return read_json(self.path / "config.json", Config)

    def create(self, config: Config, encoder: Encoder, data: str | None) -> None:
        self.write_manifest(Manifest(FORMAT, data))
        self.write_config(config)
        encoder.save(self.encoder)

    def write_manifest(self, manifest: Manifest) -> None:
        write_json(self._manifest, manifest)

    def write_config(self, config: Config) -> None:
        write_json(self.path / "config.json", config)

    def write_splits(self, splits: Splits) -> None:
        """Keep the validation and test data, so that the workdir can be evaluated wherever it goes."""
        self.data.mkdir(exist_ok=True)
        for stale in self.data.glob("*.jsonl.gz"):
            stale.unlink()
        for name, dialogues in splits.items():
            write_whole(self.data / f"{name}.jsonl.gz", json_lines(dialogues))

    def check_is_ours(self) -> None:
        """Refuse a folder of other things. A scheduler's log or a job script may already lie in a new one."""
        if self._manifest.exists():
            self.manifest()
            return
        if self.path.is_file():
            raise UserError(f"{self.path} is a file; --workdir names a folder.")
        for name in ("config.json", "metrics.jsonl", "checkpoints", "data", "encoder", "eval"):
            if (self.path / name).exists():
                raise UserError(f"{self.path} is not a workdir, and its {name} would be overwritten.")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other jobs out. The system frees the lock when its process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.path / _LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise UserError(f"Another job is using {self.path}.") from None
        with held:
            yield

    @property
    def _manifest(self) -> Path:
        return self.path / "workdir.json"
