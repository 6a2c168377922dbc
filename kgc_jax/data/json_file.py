"""JSON files, with errors that name the line."""

import gzip
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from kgc_jax.errors import UserError

T = TypeVar("T")


class JsonRecord(NamedTuple):
    path: Path
    line: int
    text: bytes

    def decode(self, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(self.text, type=kind)
        except msgspec.ValidationError as error:
            raise self.error(str(error).replace("`$.", "`")) from None
        except (msgspec.DecodeError, RecursionError) as error:
            raise self._syntax_error(error) from None

    def error(self, cause: str) -> UserError:
        return UserError(f"{self.path}:{self.line}: {cause}")

    def _syntax_error(self, error: Exception) -> UserError:
        byte = re.search(r"\(byte (\d+)\)", str(error))
        line = self.line + self.text.rstrip().count(b"\n", 0, int(byte[1]) if byte else None)
        return self._replace(line=line).error(f"not one whole JSON value: {error}")


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, which may be gzipped."""
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}:{line}: the text is not UTF-8; save the file as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or error}.") from None


def read_json(path: Path, kind: type[T]) -> T:
    return JsonRecord(path, 1, read_text(path).encode()).decode(kind)


def write_json(path: Path, value: object) -> None:
    write_whole(path, [msgspec.json.format(msgspec.json.encode(value)), b"\n"])


def write_whole(path: Path, chunks: Iterable[bytes]) -> None:
    """Replace the file only once all of it is written. A name that ends in .gz is compressed."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    with gzip.open(partial, "wb", compresslevel=1) if path.suffix == ".gz" else partial.open("wb") as file:
        file.writelines(chunks)
    partial.replace(path)


def read_records(path: Path) -> Iterator[JsonRecord]:
    """The records of a file that has one on each line, or all in one array."""
    data = read_text(path).encode()
    if not re.match(rb"\s*\[", data):
        lines = enumerate(data.splitlines(), start=1)
        yield from (JsonRecord(path, number, line) for number, line in lines if line.strip())
        return
    line, position = 1, 0
    for item in map(bytes, JsonRecord(path, 1, data).decode(list[msgspec.Raw])):
        start = data.index(item, position)
        line += data.count(b"\n", position, start)
        yield JsonRecord(path, line, item)
        line, position = line + item.count(b"\n"), start + len(item)
