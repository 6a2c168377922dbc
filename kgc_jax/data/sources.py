"""From a path to its files and their reader."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from kgc_jax.data.dialogue import Splits
from kgc_jax.data.readers import authors, babi, holle, wizard
from kgc_jax.data.readers.conversions import DEFAULT, choose_conversion
from kgc_jax.data.readers.dialogues import read_dialogues
from kgc_jax.data.readers.selection import CANDIDATES_FILE, FACTS_FILE, read_selection
from kgc_jax.data.selection import SelectionData
from kgc_jax.data.text_file import files_named
from kgc_jax.errors import UserError

_FILE_NAMES = {
    "train": ("train",),
    "valid": ("valid", "validation", "val", "dev"),
    "test": ("test",),
    "test_seen": ("test_seen",),
    "test_unseen": ("test_unseen",),
    "test_oov": ("test_oov",),
}


class Source(NamedTuple):
    """A data set that has been found but not yet read. `files` are all that `read` depends on."""

    files: list[Path]
    read: Callable[[], Splits | SelectionData]


def open_path(path: Path, conversion: str = DEFAULT) -> Source:
    if not path.exists():
        raise UserError(f"{path}: no such file or folder.")
    if tables := authors.find_files(path):
        choose_conversion(conversion, [DEFAULT], str(path))
        return Source(list(tables.values()), partial(authors.read_authors, tables))
    if path.is_dir() and babi.is_babi(path):
        texts = babi.find_files(path, choose_conversion(conversion, babi.CONVERSIONS, "dialog bAbI"))
        return Source(list(texts.values()), partial(babi.read_babi, texts))
    if path.name.startswith("dialog-babi-"):
        raise UserError(f"{path}: give the folder of dialog bAbI, and choose a task with data.conversion.")

    splits = _split_files(path) if path.is_dir() else {"train": [path]}
    files = [file for own in splits.values() for file in own]
    if path.is_dir() and (candidates := files_named(path, [CANDIDATES_FILE])):
        choose_conversion(conversion, [DEFAULT], str(path))
        facts = files_named(path, [FACTS_FILE])
        return Source(
            files + candidates + facts, partial(read_selection, splits, candidates[0], next(iter(facts), None))
        )
    files += files_named(files[0].parent, [holle.REFERENCES_FILE])
    return Source(files, lambda: {name: read_dialogues(*own, conversion=conversion) for name, own in splits.items()})


def _split_files(folder: Path) -> dict[str, list[Path]]:
    def named(stems: tuple[str, ...]) -> list[Path]:
        return files_named(folder, (stem + suffix for stem in stems for suffix in (".jsonl", ".json")))

    found = {}
    for split, stems in _FILE_NAMES.items():
        # Wizard of Wikipedia's two validation files make one split; any other two files are rivals.
        options = [[file] for file in named(stems + holle.SPLIT_FILES.get(split, ()))]
        if parts := named(wizard.SPLIT_FILES.get(split, ())):
            options.append(parts)
        if len(options) > 1:
            raise UserError(f"{folder}: both {options[0][0].name} and {options[1][0].name} could be the {split} split.")
        if options:
            found[split] = options[0]
    if not found:
        raise UserError(f"{folder}: the folder has no train, valid or test file ending in .jsonl or .json.")
    return found
