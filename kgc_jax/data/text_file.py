"""Reading and writing UTF-8 files, which may be gzipped."""

import codecs
import contextlib
import gzip
import os
import secrets
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, cast

from etils import epath

from kgc_jax.errors import UserError

_CHUNK = 2**24


def any_path(location: str | os.PathLike[str]) -> Path:
    """An absolute path or a `gs://` URL. It has the methods of pathlib's, but its `glob` misreads a `[` in it."""
    return cast(Path, epath.Path(Path(location).expanduser().absolute() if is_local(location) else location))


def children(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if folder.exists() else []


def is_local(path: str | os.PathLike[str]) -> bool:
    return "://" not in str(path)


def read_utf8(path: Path) -> bytes:
    """The file without its byte-order mark. It stays bytes: as text, one emoji would quadruple a gigabyte."""
    with _opened(path) as file:
        data = file.read()
    decoder = codecs.getincrementaldecoder("utf-8")()
    for start in range(0, len(data), _CHUNK):
        try:
            decoder.decode(data[start : start + _CHUNK], final=start + _CHUNK >= len(data))
        except UnicodeDecodeError as error:
            raise _not_utf8(path, data.count(b"\n", 0, start + error.start) + 1) from None
    return data.removeprefix(codecs.BOM_UTF8)


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers. The file is never in memory whole."""
    with _opened(path) as file:
        for number, data in enumerate((line for chunk in file for line in chunk.splitlines()), start=1):
            try:
                line = data.decode().removeprefix("\ufeff")
            except UnicodeDecodeError:
                raise _not_utf8(path, number) from None
            if line.strip():
                yield number, line


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or error}.") from None


def _not_utf8(path: Path, line: int) -> UserError:
    return UserError(f"{path}:{line}: the text is not UTF-8; save the file as UTF-8.")


@contextlib.contextmanager
def at_line(path: Path, number: int) -> Iterator[None]:
    """Report a value that the dialogue types refuse as a fault of this line."""
    try:
        yield
    except ValueError as error:
        raise UserError(f"{path}:{number}: {error}") from None


def write_whole(path: Path, chunks: Iterable[bytes]) -> None:
    """Replace the file only once all of it is written."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with partial.open("wb") as file:
            packed = gzip.GzipFile("", "wb", 1, file) if path.suffix == ".gz" else contextlib.nullcontext(file)
            with packed as out:
                out.writelines(chunks)
        partial.replace(path)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror or error}.") from None
    finally:
        partial.unlink(missing_ok=True)


def files_named(folder: Path, names: Iterable[str]) -> list[Path]:
    """The folder's files of those names, in any letter case, gzipped or not."""
    wanted = {name.lower() for name in names}
    return sorted(file for file in folder.iterdir() if file.name.lower().removesuffix(".gz") in wanted)
