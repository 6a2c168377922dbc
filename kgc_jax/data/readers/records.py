"""What all files of JSON dialogues must satisfy."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from kgc_jax.data.dialogue import Dialogue
from kgc_jax.data.json_file import JsonRecord, read_records
from kgc_jax.data.selection import SelectionDialogue
from kgc_jax.errors import UserError

D = TypeVar("D", Dialogue, SelectionDialogue)


def collect(paths: Iterable[Path], convert: Callable[[JsonRecord, int], D | None]) -> list[D]:
    """Convert each record, given its position. A ValueError is reported with the record's file and line."""
    dialogues: dict[str, D] = {}
    position = 0
    for path in paths:
        count = len(dialogues)
        for record in read_records(path):
            try:
                dialogue = convert(record, position)
            except ValueError as error:
                raise record.error(str(error)) from None
            if dialogue and dialogues.setdefault(dialogue.id, dialogue) is not dialogue:
                raise record.error(f"the id {dialogue.id!r} belongs to an earlier dialogue.")
            position += 1
        if len(dialogues) == count:
            raise UserError(f"{path}: the file holds no dialogues.")
    return list(dialogues.values())
