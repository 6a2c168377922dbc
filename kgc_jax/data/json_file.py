"""JSON files, with errors that name the line."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from kgc_jax.data.text_file import read_utf8, write_whole
from kgc_jax.errors import UserError

T = TypeVar("T")


class JsonRecord(NamedTuple):
    path: Path
    line: int
    text: bytes
    item: int | None = None  # Its place in an array, all of which may be on one line.

    def decode(self, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(self.text, type=kind)
        except msgspec.ValidationError as error:
            raise self.error(str(error).replace("`$.", "`")) from None
        except (msgspec.DecodeError, RecursionError) as error:
            byte = re.search(r"\(byte (\d+)\)", str(error))
            line = self.line + self.text.rstrip().count(b"\n", 0, int(byte[1]) if byte else None)
            raise self._replace(line=line).error(f"not one whole JSON value: {error}") from None

    def error(self, cause: str) -> UserError:
        place = "" if self.item is None else f"item {self.item}: "
        return UserError(f"{self.path}:{self.line}: {place}{cause}")


def read_json(path: Path, kind: type[T]) -> T:
    return JsonRecord(path, 1, read_utf8(path)).decode(kind)


def write_json(path: Path, value: object) -> None:
    write_whole(path, [msgspec.json.format(msgspec.json.encode(value)), b"\n"])


def json_lines(values: Iterable[object]) -> Iterator[bytes]:
    return (msgspec.json.encode(value) + b"\n" for value in values)


def read_records(path: Path) -> Iterator[JsonRecord]:
    """The records of a file that has one on each line, or all in one array."""
    # Python writes a missing value as NaN, which JSON does not allow.
    data = re.sub(rb'":(?<!\\":) ?NaN(?=\s*[,}])', b'":null', read_utf8(path))
    if not re.match(rb"\s*\[", data):
        lines = enumerate(data.splitlines(), start=1)
        yield from (JsonRecord(path, number, line) for number, line in lines if line.strip())
        return
    line, position = data.count(b"\n", 0, data.index(b"[")) + 1, data.index(b"[") + 1
    for item, text in enumerate(map(bytes, JsonRecord(path, 1, data).decode(list[msgspec.Raw]))):
        start = data.index(text[:1], position)  # Only a comma and spaces lie between items.
        line += data.count(b"\n", position, start)
        yield JsonRecord(path, line, text, item)
        line, position = line + text.count(b"\n"), start + len(text)
