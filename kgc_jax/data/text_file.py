"""Reading and writing UTF-8 files, which may be gzipped."""

import codecs
import contextlib
import gzip
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from kgc_jax.errors import UserError

_CHUNK = 2**24


def read_utf8(path: Path) -> bytes:
    """The file without its byte-order mark. It stays bytes: as text, one emoji would quadruple a gigabyte."""
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or error}.") from None
    decoder = codecs.getincrementaldecoder("utf-8")()
    for start in range(0, len(data), _CHUNK):
        try:
            decoder.decode(data[start : start + _CHUNK], final=start + _CHUNK >= len(data))
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, start + error.start) + 1
            raise UserError(f"{path}:{line}: the text is not UTF-8; save the file as UTF-8.") from None
    return data.removeprefix(codecs.BOM_UTF8)


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    lines = enumerate(map(bytes.decode, read_utf8(path).splitlines()), start=1)
    return ((number, line) for number, line in lines if line.strip())


@contextlib.contextmanager
def at_line(path: Path, number: int) -> Iterator[None]:
    """Report a value that the dialogue types refuse as a fault of this line."""
    try:
        yield
    except ValueError as error:
        raise UserError(f"{path}:{number}: {error}") from None


def write_whole(path: Path, chunks: Iterable[bytes]) -> None:
    """Replace the file only once all of it is written."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with gzip.open(partial, "wb", compresslevel=1) if path.suffix == ".gz" else partial.open("wb") as file:
            file.writelines(chunks)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def files_named(folder: Path, names: Iterable[str]) -> list[Path]:
    """The folder's files of those names, in any letter case, gzipped or not."""
    wanted = {name.lower() for name in names}
    return sorted(file for file in folder.iterdir() if file.name.lower().removesuffix(".gz") in wanted)
