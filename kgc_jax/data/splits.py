"""From `data.path` to named splits."""

import hashlib
import logging
from collections.abc import Mapping
from pathlib import Path

from kgc_jax.config.schema import DataConfig
from kgc_jax.data import wizard
from kgc_jax.data.dialogue import Dialogue
from kgc_jax.data.formats import encode_dialogues, read_dialogues
from kgc_jax.errors import UserError

log = logging.getLogger(__name__)

Splits = Mapping[str, list[Dialogue]]

_SUFFIXES = (".jsonl", ".json", ".jsonl.gz", ".json.gz")
_FILE_NAMES = {
    "train": ("train",),
    "valid": ("valid", "validation", "val", "dev"),
    "test": ("test",),
    "test_seen": ("test_seen",),
    "test_unseen": ("test_unseen",),
}


def read_splits(config: DataConfig) -> Splits:
    """Every split at `config.path`. If there is training data, there is validation data too."""
    splits = {name: read_dialogues(*files) for name, files in _find_files(config.path).items()}
    if "train" in splits and "valid" not in splits:
        if len(splits["train"]) < 2:
            raise UserError(f"{config.path}: one dialogue is too few for both training and validation.")
        splits["train"], splits["valid"] = _hold_out(splits["train"], config.valid_share)
        log.info("There is no validation split, so %d training dialogue(s) are held out.", len(splits["valid"]))
    return splits


def result_splits(splits: Splits) -> list[str]:
    """The splits that a run reports on: those for testing, or else the one for validation."""
    return [name for name in splits if name.startswith("test")] or ["valid"]


def fingerprint(splits: Splits) -> str:
    """A digest of what the splits say, whatever their files' format or place."""
    digest = hashlib.sha256()
    for name in sorted(splits):
        digest.update(name.encode())
        for line in encode_dialogues(splits[name]):
            digest.update(line)
    return digest.hexdigest()


def _find_files(location: str) -> dict[str, list[Path]]:
    if not location:
        raise UserError(
            "No data was given. Point --config.data.path at your dialogues or at the unpacked "
            "http://parl.ai/downloads/wizard_of_wikipedia/wizard_of_wikipedia.tgz, or try the :demo variant."
        )
    path = Path(location).expanduser()
    if not path.exists():
        raise UserError(f"{path}: no such file or folder.")
    if not path.is_dir():
        return {"train": [path]}
    found = {}
    for split, names in _FILE_NAMES.items():
        own = _files_named(path, names)
        if len(own) > 1:
            raise UserError(f"{path}: both {own[0].name} and {own[1].name} could be the {split} split.")
        if files := own or _files_named(path, wizard.SPLIT_FILES.get(split, ())):
            found[split] = files
    if not found:
        raise UserError(f"{path}: the folder has no train, valid or test file ending in .jsonl or .json.")
    return found


def _files_named(folder: Path, names: tuple[str, ...]) -> list[Path]:
    wanted = {name + suffix for name in names for suffix in _SUFFIXES}
    return sorted(file for file in folder.iterdir() if file.name.lower() in wanted)


def _hold_out(dialogues: list[Dialogue], share: float) -> tuple[list[Dialogue], list[Dialogue]]:
    """Chosen by id and not by seed, so that all runs on the same data validate on the same dialogues."""
    count = min(max(round(share * len(dialogues)), 1), len(dialogues) - 1)
    held = set(sorted((d.id for d in dialogues), key=lambda name: hashlib.sha256(name.encode()).digest())[:count])
    return [d for d in dialogues if d.id not in held], [d for d in dialogues if d.id in held]
