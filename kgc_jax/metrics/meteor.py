"""NLTK's METEOR, with WordNet 3.0 from NLTK's data or from Debian's package."""

import functools
import io
import logging
import warnings
from collections.abc import Callable, Sequence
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


class _DebianWordNet(WordNetCorpusReader):
    def open(self, file: str) -> Any:
        if file == "lexnames":  # Debian leaves out these labels of topics, which METEOR never reads.
            return io.StringIO("".join(f"{number} topic{number} 0\n" for number in range(_LEXICOGRAPHER_FILES)))
        return super().open(file)

    def map_wn(self, version: str = "wordnet") -> None:
        """Only other languages need a map between versions."""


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


def _find_wordnet() -> Any:
    try:
        nltk.corpus.wordnet.ensure_loaded()
    except LookupError:
        if not (DEBIAN_WORDNET / "data.noun").exists():
            return None
        nltk.data.path.append(str(DEBIAN_WORDNET))  # NLTK reads only from folders on this list.
        with warnings.catch_warnings(action="ignore"):  # That there are no other languages.
            return _DebianWordNet(str(DEBIAN_WORDNET), None)
    return nltk.corpus.wordnet
