"""Files of dialogues: reading any supported format, and writing ours."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from kgc_jax.data.dialogue import Dialogue
from kgc_jax.data.json_file import JsonRecord, read_records
from kgc_jax.data.wizard import WizardDialogue
from kgc_jax.errors import UserError


def read_dialogues(*paths: Path) -> list[Dialogue]:
    """The dialogues of the files, in order. Those of Wizard of Wikipedia are named by their position."""
    dialogues: dict[str, Dialogue] = {}
    for path in paths:
        count = len(dialogues)
        for record in read_records(path):
            dialogue = _convert(record, position=len(dialogues))
            if dialogues.setdefault(dialogue.id, dialogue) is not dialogue:
                raise record.error(f"the id {dialogue.id!r} belongs to an earlier dialogue.")
        if len(dialogues) == count:
            raise UserError(f"{path}: the file holds no dialogues.")
    return list(dialogues.values())


def encode_dialogues(dialogues: Iterable[Dialogue]) -> Iterator[bytes]:
    """The lines of a file in our format."""
    return (msgspec.json.encode(dialogue) + b"\n" for dialogue in dialogues)


def _convert(record: JsonRecord, position: int) -> Dialogue:
    if "chosen_topic" not in record.decode(dict[str, msgspec.Raw]):
        return record.decode(Dialogue)
    try:
        return record.decode(WizardDialogue).convert(str(position))
    except ValueError as error:
        raise record.error(f"dialogue {position}: {error}") from None
