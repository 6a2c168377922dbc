"""A user's own documents, as passages of sentences."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import sentencex
from markdown_it import MarkdownIt

from kgc_jax.data.dialogue import MAX_POOL_SIZE, Passage
from kgc_jax.data.json_file import read_records
from kgc_jax.data.text_file import read_utf8
from kgc_jax.errors import UserError

MAX_BYTES = 50 * 2**20

# A line ends its sentence before a list item, or if it is short and a capital follows.
_LINE_BREAK = re.compile(r"\n(?=\s*(?:[-*•]|\d+[.)])\s)|^(.{1,50})\n(?=\s*[^\Wa-z])", re.MULTILINE)


class _Entry(msgspec.Struct):
    title: str | None = None
    text: str | None = None
    sentences: list[str] | None = None
    knowledge: list[Passage] | None = None


def read_documents(path: Path) -> dict[Path, list[Passage]]:
    """By file. A folder is searched to any depth, but for what is hidden."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder.")
    files = [path]
    if path.is_dir():
        visible = (file for file in path.rglob("*") if not any(p.startswith(".") for p in file.relative_to(path).parts))
        files = sorted(file for file in visible if file.suffix.lower() in _READERS and file.is_file())
    if (size := sum(file.stat().st_size for file in files)) > MAX_BYTES:
        raise UserError(f"{path} holds {size / 2**20:,.0f} MiB of documents; the limit is {MAX_BYTES // 2**20}.")
    documents, count = {}, 0
    for file in files:
        if (reader := _READERS.get(file.suffix.lower())) is None:
            raise UserError(f"{file}: a document's name must end in {', '.join(_READERS)}.")
        try:
            documents[file] = [passage for passage in reader(file) if passage.sentences]
        except ValueError as error:
            raise UserError(f"{file}: {error}.") from None
        if (count := count + sum(len(passage.sentences) for passage in documents[file])) > MAX_POOL_SIZE:
            raise UserError(f"{path} has more than {MAX_POOL_SIZE:,} sentences, which is the limit.")
    if not count:
        raise UserError(f"{path} holds no sentences in files that end in {', '.join(_READERS)}.")
    return documents


def _sentences(blocks: Iterable[str]) -> list[str]:
    found = (sentence for block in blocks for sentence in sentencex.segment("en", " ".join(block.split())))
    return [sentence for sentence in found if re.search(r"\w", sentence)]


def _paragraphs(text: str, title: str | None) -> Iterator[Passage]:
    for paragraph in re.split(r"\n{2,}", "\n".join(line.strip() for line in text.splitlines())):
        blocks = _LINE_BREAK.sub("\\1\n\n", paragraph).split("\n\n")
        yield Passage(title=title, sentences=_sentences(re.sub(r"^[-*•]\s", "", block) for block in blocks))


def _text(file: Path) -> Iterator[Passage]:
    return _paragraphs(read_utf8(file).decode(), None)


def _markdown(file: Path) -> Iterator[Passage]:
    """A passage for each heading. Code blocks, HTML and front matter are left out; a table's row is a sentence."""
    source = re.sub(r"\A\s*---\s*\n\w+:(?:.*\n)*?---\s*\n", "", read_utf8(file).decode())
    title, blocks, opened = None, [], ""
    for token in MarkdownIt("commonmark").enable("table").parse(source):
        if token.type == "tr_open":
            blocks.append("")
        if token.type != "inline":
            opened = token.type
            continue
        parts = (
            " " if own.type.endswith("break") else own.content for own in token.children or () if own.type != "image"
        )
        if opened == "heading_open":
            yield Passage(title=title, sentences=_sentences(blocks))
            title, blocks = "".join(parts), []
        elif opened == "td_open":
            blocks[-1] += ", " * bool(blocks[-1]) + "".join(parts)
        elif opened != "th_open":
            blocks.append("".join(parts))
    yield Passage(title=title, sentences=_sentences(blocks))


def _json_lines(file: Path) -> Iterator[Passage]:
    for record in read_records(file):
        entry = _Entry(text=record.decode(str)) if record.text.lstrip().startswith(b'"') else record.decode(_Entry)
        if entry.text is None and entry.sentences is None and entry.knowledge is None:
            raise record.error("the line has none of the fields `text`, `sentences` and `knowledge`.")
        yield from _paragraphs(entry.text or "", entry.title)
        yield Passage(title=entry.title, sentences=entry.sentences or [])
        yield from entry.knowledge or ()


_READERS = {".txt": _text, ".md": _markdown, ".markdown": _markdown, ".jsonl": _json_lines}
