"""From a config to named splits of dialogues."""

import dataclasses
import hashlib
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

from kgc_jax.config.schema import DataConfig
from kgc_jax.data.dialogue import Splits
from kgc_jax.data.json_file import json_lines
from kgc_jax.data.readers.records import D
from kgc_jax.data.readers.selection import CANDIDATES_FILE
from kgc_jax.data.selection import SelectionData
from kgc_jax.data.sources import Source, open_path
from kgc_jax.errors import UserError

log = logging.getLogger(__name__)


def locate(config: DataConfig) -> Source:
    """The data at `config.path`, or else the download of `config.name`."""
    if config.path:
        return open_path(Path(config.path).expanduser(), config.conversion)
    from kgc_jax.data.builders import open_by_name  # TFDS is slow to import.

    return open_by_name(config.name, config.conversion)


def read_grounded(source: Source) -> Splits:
    data = source.read()
    if isinstance(data, SelectionData):
        raise UserError(f"{source.files[0].parent} holds response-selection data, which has no pools of sentences.")
    return data


def read_selection_data(config: DataConfig) -> SelectionData:
    if not isinstance(data := locate(config).read(), SelectionData):
        raise UserError(f"{config.path}: this model chooses from a list, so it needs a folder with {CANDIDATES_FILE}.")
    return dataclasses.replace(data, splits=_with_validation(data.splits, config))


def read_splits(config: DataConfig) -> Splits:
    return _with_validation(read_grounded(locate(config)), config)


def set_apart(splits: Mapping[str, list[D]], config: DataConfig) -> tuple[list[D], dict[str, list[D]]]:
    """The training split, and the others."""
    if "train" not in splits:
        raise UserError(f"{config.path}: there is no training split, such as train.jsonl.")
    return splits["train"], {name: dialogues for name, dialogues in splits.items() if name != "train"}


def result_splits(splits: Iterable[str]) -> list[str]:
    """The splits that a run reports on: those for testing, or else the one for validation."""
    return [name for name in splits if name.startswith("test")] or ["valid"]


def fingerprint(splits: Mapping[str, Iterable[object]]) -> str:
    """A digest of what the splits say, whatever their files' format or place."""
    digest = hashlib.sha256()
    for name in sorted(splits):
        digest.update(name.encode())
        for line in json_lines(splits[name]):
            digest.update(line)
    return digest.hexdigest()


def _with_validation(found: Mapping[str, list[D]], config: DataConfig) -> dict[str, list[D]]:
    """If there is training data, there is validation data too."""
    splits = dict(found)
    if "train" in splits and "valid" not in splits:
        if len(splits["train"]) < 2:
            raise UserError(f"{config.path}: one dialogue is too few for both training and validation.")
        splits["train"], splits["valid"] = _hold_out(splits["train"], config.valid_share)
        log.info("There is no validation split, so %d training dialogue(s) are held out.", len(splits["valid"]))
    return splits


def _hold_out(dialogues: list[D], share: float) -> tuple[list[D], list[D]]:
    """Chosen by id and not by seed, so that all runs on the same data validate on the same dialogues."""
    count = min(max(round(share * len(dialogues)), 1), len(dialogues) - 1)
    held = set(sorted((d.id for d in dialogues), key=lambda name: hashlib.sha256(name.encode()).digest())[:count])
    return [d for d in dialogues if d.id not in held], [d for d in dialogues if d.id in held]
