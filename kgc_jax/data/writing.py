"""Writing a data set in our format."""

from collections.abc import Iterable
from pathlib import Path

from kgc_jax.data.dialogue import Splits
from kgc_jax.data.json_file import json_lines
from kgc_jax.data.readers.selection import CANDIDATES_FILE, FACTS_FILE
from kgc_jax.data.selection import SelectionData
from kgc_jax.data.text_file import write_whole
from kgc_jax.errors import UserError


def write_data(data: Splits | SelectionData, folder: Path) -> list[Path]:
    """The files that were written. None is if one of them exists."""
    splits = data.splits if isinstance(data, SelectionData) else data
    files: dict[Path, Iterable[bytes]] = {folder / f"{name}.jsonl": json_lines(own) for name, own in splits.items()}
    if isinstance(data, SelectionData):
        for name, lines in ((CANDIDATES_FILE, data.candidates), (FACTS_FILE, data.facts)):
            files[folder / name] = [f"{line}\n".encode() for line in lines]
    for path in files:
        if path.exists():
            raise UserError(f"{path} exists; choose another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, chunks in files.items():
        write_whole(path, chunks)
    return list(files)
