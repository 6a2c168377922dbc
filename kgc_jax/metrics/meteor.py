"""NLTK's METEOR, with WordNet 3.0 from NLTK's data or from Debian's package."""

import contextlib
import functools
import io
import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import nltk
from nltk.corpus.reader.wordnet import WordNetCorpusReader
from nltk.translate.meteor_score import meteor_score

from kgc_jax.metrics.overlap import Words

log = logging.getLogger(__name__)

DEBIAN_WORDNET = Path("/usr/share/wordnet")
_LEXICOGRAPHER_FILES = 45


class _Index(dict[str, dict[str, list[int]]]):
    """Each lemma's synsets by part of speech. A line of the index files is parsed when its lemma is first wanted."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self._lines = {pos: {own.partition(" ")[0]: own for own in text.splitlines()} for pos, text in files.items()}
        self._lines["s"] = self._lines["a"]  # Satellites are listed among the adjectives.

    def __contains__(self, lemma: object) -> bool:
        return isinstance(lemma, str) and bool(lemma) and bool(self[lemma])

    def __missing__(self, lemma: str) -> dict[str, list[int]]:
        found = {pos: lines[lemma].split() for pos, lines in self._lines.items() if lemma in lines}
        self[lemma] = {pos: [int(offset) for offset in fields[-int(fields[2]) :]] for pos, fields in found.items()}
        return self[lemma]


class _WordNet(WordNetCorpusReader):
    """NLTK's reader, without the seconds that it spends on what METEOR never reads."""

    def open(self, file: str) -> Any:
        if file == "lexnames":  # Debian leaves out these labels of topics.
            return io.StringIO("".join(f"{number} topic{number} 0\n" for number in range(_LEXICOGRAPHER_FILES)))
        return super().open(file)

    def map_wn(self, version: str = "wordnet") -> None:
        """Only other languages need a map between versions."""

    def _scan_satellites(self) -> None:
        """Only the numbers in their names depend on this."""

    def _load_lemma_pos_offset_map(self) -> None:
        self._lemma_pos_offset_map = _Index({pos: self.raw(f"index.{name}") for pos, name in self._FILEMAP.items()})


@functools.cache
def load_meteor() -> Callable[[Sequence[Words], Words], float] | None:
    """A function of the references and a reply, or None if there is no WordNet."""
    if (wordnet := _find_wordnet()) is None:
        log.warning("METEOR is null: it needs WordNet. Run `python -m nltk.downloader wordnet`.")
        return None
    return functools.partial(
        meteor_score,
        stemmer=SimpleNamespace(stem=functools.cache(nltk.PorterStemmer().stem)),
        wordnet=SimpleNamespace(synsets=functools.cache(wordnet.synsets)),
    )


def _find_wordnet() -> _WordNet | None:
    if str(DEBIAN_WORDNET) not in nltk.data.path:
        nltk.data.path.append(str(DEBIAN_WORDNET))  # NLTK reads only from folders on this list.
    roots = [str(DEBIAN_WORDNET)] if (DEBIAN_WORDNET / "data.noun").exists() else []
    for name in ("corpora/wordnet", "corpora/wordnet.zip/wordnet/"):
        with contextlib.suppress(LookupError):
            roots.insert(0, nltk.data.find(name))
    with warnings.catch_warnings(action="ignore"):  # That there are no other languages.
        return _WordNet(roots[0], None) if roots else None
