"""Our format for response selection: files of JSON dialogues beside a list of candidates."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from kgc_jax.data.json_file import JsonRecord
from kgc_jax.data.readers.records import collect
from kgc_jax.data.selection import SelectionData, SelectionDialogue, squeeze
from kgc_jax.data.text_file import at_line, read_lines

CANDIDATES_FILE, FACTS_FILE = "candidates.txt", "kb.txt"


def read_selection(splits: Mapping[str, Sequence[Path]], candidates: Path, facts: Path | None) -> SelectionData:
    listed = dict.fromkeys(read_list(candidates))
    dialogues = {name: read_exchanges(files, listed) for name, files in splits.items()}
    return SelectionData(dialogues, list(listed), read_list(facts) if facts else [])


def read_exchanges(files: Sequence[Path], candidates: Collection[str] | None = None) -> list[SelectionDialogue]:
    def convert(record: JsonRecord, _: int) -> SelectionDialogue:
        dialogue = record.decode(SelectionDialogue)
        for turn in dialogue.turns:
            check_response(turn.response, candidates)
        return dialogue

    return collect(files, convert)


def read_list(path: Path, prefix: str = "") -> list[str]:
    """A file's distinct lines."""
    lines: dict[str, None] = {}
    for number, line in read_lines(path):
        with at_line(path, number):
            lines[squeeze(line).removeprefix(prefix)] = None
    return list(lines)


def check_response(response: str | None, candidates: Collection[str] | None) -> None:
    if response is not None and candidates is not None and response not in candidates:
        raise ValueError(f"the response {response[:80]!r} is not among the candidates")
