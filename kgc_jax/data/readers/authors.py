"""The DukeNet authors' tables: NAME.query, .passage, .pool, .answer and .split, and perhaps .multi_answer.

Their .qrel repeats the labels of .answer, and is not read.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

from kgc_jax.data.dialogue import NO_KNOWLEDGE, Dialogue, Passage, Reference, Splits, Turn
from kgc_jax.data.text_file import at_line, files_named, read_lines
from kgc_jax.errors import UserError

T = TypeVar("T")

_NEEDED = ("query", "passage", "pool", "answer", "split")
_NO_KNOWLEDGE_IDS = {"wizard_of_wikipedia": "K_0", "holl_e": "k_2872"}
_SPLITS = {name: name for name in ("train", "valid", "test", "test_seen", "test_unseen")} | {"dev": "valid"}


class _Row(NamedTuple):
    path: Path
    line: int
    cells: list[str]

    def error(self, cause: str) -> UserError:
        return UserError(f"{self.path}:{self.line}: {cause}")

    def look_up(self, table: Mapping[str, T], key: str, where: str) -> T:
        if key not in table:
            raise self.error(f"{key!r} is not in {where}.")
        return table[key]


def find_files(path: Path) -> dict[str, Path] | None:
    """The files by extension, if `path` is an .answer file or a folder that has one."""
    listed = sorted(path.iterdir()) if path.is_dir() else [path]
    answers = [file for file in listed if file.name.lower().removesuffix(".gz").endswith(".answer")]
    if not answers:
        return None
    if len(answers) > 1:
        raise UserError(f"{path} holds several data sets; name one's .answer file, such as {answers[0]}.")
    name, files = _name(answers[0]), {}
    for extension in (*_NEEDED, "multi_answer"):
        if found := files_named(answers[0].parent, [f"{name}.{extension}"]):
            files[extension] = found[0]
        elif extension in _NEEDED:
            raise UserError(f"{answers[0].parent}: {name}.{extension} is missing.")
    return files


def read_authors(files: Mapping[str, Path]) -> Splits:
    queries, passages = _table(files["query"]), _table(files["passage"])
    for key, text in passages.items():
        if NO_KNOWLEDGE in text or key == _NO_KNOWLEDGE_IDS.get(_name(files["answer"])):
            passages[key] = NO_KNOWLEDGE
    pools = defaultdict(list)
    for row in _rows(files["pool"], columns=6, separator=None):
        pools[row.cells[0]].append(row.look_up(passages, row.cells[2], "the .passage file"))
    known = f"the names of splits: {', '.join(_SPLITS)}"
    split_of = {row.cells[0]: row.look_up(_SPLITS, row.cells[1], known) for row in _rows(files["split"], columns=2)}

    def answer(row: _Row) -> Reference:
        _, query, keys, response = row.cells
        gold = [row.look_up(passages, key.strip(), "the .passage file") for key in keys.split(";") if key.strip()]
        if not {*gold} <= {NO_KNOWLEDGE, *row.look_up(pools, query, "the .pool file")}:
            raise row.error(f"the gold knowledge {keys} is not in the pool of {query}.")
        with at_line(row.path, row.line):
            return Reference(response=response, gold=gold or None)

    others = defaultdict(list)
    for row in _rows(files["multi_answer"], columns=4) if "multi_answer" in files else ():
        others[row.cells[1]].append(answer(row))

    def turn(row: _Row) -> Turn:
        key, own = row.cells[1], answer(row)
        return Turn(
            query=row.look_up(queries, key, "the .query file"),
            response=own.response,
            gold=own.gold,
            knowledge=[Passage(sentences=pools[key])],
            references=[other for other in others[key] if other != own],
        )

    splits = defaultdict(list)
    for rows in _dialogues(files["answer"], split_of):
        name = rows[0].cells[1]
        with at_line(rows[0].path, rows[0].line):
            splits[split_of[name]].append(Dialogue(id=name, turns=[turn(row) for row in rows]))
    if not splits:
        raise UserError(f"{files['split']}: it lists no turn of {files['answer'].name}.")
    return dict(splits)


def _dialogues(path: Path, split_of: Mapping[str, str]) -> list[list[_Row]]:
    """An empty history starts a dialogue. So does a turn whose predecessor is in another split, or in none."""
    dialogues: list[list[_Row]] = []
    seen, last_split = set(), None
    for row in _rows(path, columns=4):
        history, key = row.cells[:2]
        if key in seen:
            raise row.error(f"{key!r} is answered on an earlier line.")
        seen.add(key)
        split = split_of.get(key)
        if split and history and split == last_split:
            dialogues[-1].append(row)
        elif split:
            dialogues.append([row])
        last_split = split
    return dialogues


def _table(path: Path) -> dict[str, str]:
    table: dict[str, str] = {}
    for row in _rows(path, columns=2):
        key, text = row.cells
        if table.setdefault(key, text) != text:
            raise row.error(f"{key!r} has another text on an earlier line.")
    return table


def _rows(path: Path, columns: int, separator: str | None = "\t") -> Iterator[_Row]:
    """The last column may be text that holds the separator."""
    for number, line in read_lines(path):
        row = _Row(path, number, [cell.strip() for cell in line.split(separator, columns - 1)])
        if len(row.cells) != columns:
            between = "tabs" if separator else "spaces"
            raise row.error(f"expected {columns} columns with {between} between them, found {len(row.cells)}.")
        yield row


def _name(answers: Path) -> str:
    return answers.name.lower().removesuffix(".gz").removesuffix(".answer")
