"""dialog bAbI (Bordes, Boureau and Weston, 2017), whose task 6 is DSTC2."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from kgc_jax.data.readers.selection import check_response, read_list
from kgc_jax.data.selection import Exchange, SelectionData, SelectionDialogue
from kgc_jax.data.text_file import at_line, files_named, read_lines
from kgc_jax.errors import UserError

_TASKS = {
    "task5": "task5-full-dialogs",
    "task1": "task1-API-calls",
    "task2": "task2-API-refine",
    "task3": "task3-options",
    "task4": "task4-phone-address",
    "dstc2": "task6-dstc2",
}
_SPLITS = {"train": "trn", "valid": "dev", "test": "tst", "test_oov": "tst-OOV"}

CONVERSIONS = tuple(_TASKS)


def is_babi(folder: Path) -> bool:
    return any(folder.glob("dialog-babi-task*"))


def find_files(folder: Path, task: str) -> dict[str, Path]:
    """A task's files, by split, and its `candidates` and `facts`."""
    stem = _TASKS[task]
    names = {split: f"{stem}-{suffix}" for split, suffix in _SPLITS.items()}
    names["candidates"], names["facts"] = (
        (f"{stem}-candidates", f"{stem}-kb") if task == "dstc2" else ("candidates", "kb-all")
    )
    files = {}
    for role, name in names.items():
        if found := files_named(folder, [f"dialog-babi-{name}.txt"]):
            files[role] = found[0]
        elif role in ("train", "candidates"):
            raise UserError(f"{folder}: dialog-babi-{name}.txt is missing.")
    return files


def read_babi(files: Mapping[str, Path]) -> SelectionData:
    candidates = dict.fromkeys(read_list(files["candidates"], prefix="1 "))
    splits = {split: read_split(files[split], candidates) for split in _SPLITS if split in files}
    return SelectionData(splits, list(candidates), read_list(files["facts"], prefix="1 ") if "facts" in files else [])


def read_split(path: Path, candidates: Collection[str] | None = None) -> list[SelectionDialogue]:
    """A line with a tab is a turn, and any other is a result that the next turn sees."""
    dialogues: list[SelectionDialogue] = []
    for lines in _numbered_runs(path):
        turns, results = [], []
        for number, line in lines:
            query, tab, response = line.rstrip().partition("\t")  # The user's side may be empty.
            if not tab:
                results.append(query)
                continue
            with at_line(path, number):
                turns.append(Exchange(results=results, query=query, response=response))
                check_response(turns[-1].response, candidates)
            results = []
        with at_line(path, lines[-1][0]):
            if results:
                raise ValueError("the line has no tab, so it is a result, but no turn follows it")
            dialogues.append(SelectionDialogue(id=str(len(dialogues)), turns=turns))
    return dialogues


def _numbered_runs(path: Path) -> list[list[tuple[int, str]]]:
    """Each dialogue's lines, without the numbers that count them from 1."""
    runs: list[list[tuple[int, str]]] = []
    for number, line in read_lines(path):
        if not (match := re.fullmatch(r"\s*([0-9]{1,9})(?=\s) ?(.*)", line)):
            raise UserError(f"{path}:{number}: the line does not start with a number.")
        if int(match[1]) == 1:
            runs.append([])
        elif not runs or int(match[1]) != len(runs[-1]) + 1:
            raise UserError(f"{path}:{number}: the line is numbered {match[1]}; is one missing before it?")
        runs[-1].append((number, match[2]))
    if not runs:
        raise UserError(f"{path}: the file holds no dialogues.")
    return runs
