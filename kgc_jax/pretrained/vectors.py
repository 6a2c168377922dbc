"""Pretrained word vectors: from a file in GloVe's format, or from an encoder's table of word pieces."""

import logging
from collections.abc import Collection
from pathlib import Path

import numpy as np
from jaxtyping import Array, Float

from kgc_jax.data.text_file import at_line, read_lines
from kgc_jax.data.vocabulary import Vocabulary
from kgc_jax.errors import UserError
from kgc_jax.pretrained.encoder import Encoder, word_piece_table

log = logging.getLogger(__name__)

Vectors = dict[str, Float[np.ndarray, " width"]]


def pretrained_table(source: str, words: Vocabulary, random: Float[Array, "rows width"]) -> Float[np.ndarray, "..."]:
    """`random`, with the rows of the words that `source` covers replaced.

    Vectors are reduced to the table's width by PCA if they are wider, and scaled to the size of the random ones.
    """
    table, found = np.array(random), word_vectors(source, words.symbols)
    if not found:
        raise UserError(f"{source} has a vector for none of the vocabulary's words.")
    vectors, width = np.stack(list(found.values())), table.shape[1]
    if vectors.shape[1] < width:
        raise UserError(f"{source} has vectors of {vectors.shape[1]} numbers; set model.width to that, not {width}.")
    if vectors.shape[1] > width:
        vectors -= vectors.mean(axis=0)
        vectors = vectors @ np.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -width:]
    table[words.encode([list(found)], len(found))[0]] = vectors * table.std() / (vectors.std() or 1)
    log.info("%s covers %.1f%% of %d words.", source, 100 * len(found) / len(words.symbols), len(words.symbols))
    return table


def word_vectors(source: str, words: Collection[str]) -> Vectors:
    """A word that `source` lacks takes the mean of those of its underscore-separated parts that it has."""
    parts = {word: [part for part in word.split("_") if part] for word in words}
    path = Path(source).expanduser()
    if path.is_file() or path.suffix in (".txt", ".vec", ".gz"):
        known = _read_glove(path, set(words).union(*parts.values()))
    else:
        known = _from_word_pieces(source, set().union(*parts.values()))
    chosen = {word: [word] if word in known else [part for part in own if part in known] for word, own in parts.items()}
    return {word: np.mean([known[part] for part in own], axis=0) for word, own in chosen.items() if own}


def _read_glove(path: Path, wanted: set[str]) -> Vectors:
    """Lines of a word and its numbers. The lower-case spelling wins, or else the first."""
    vectors: Vectors = {}
    width = 0
    for number, line in read_lines(path):
        word = line.split(None, 1)[0]
        if width and word.lower() not in wanted:
            continue
        fields = line.split()
        if not width and len(fields) == 2 and "".join(fields).isdecimal():  # word2vec's header.
            continue
        width = width or len(fields) - 1
        if len(fields) > width + 1 and not fields[1].lstrip("-+.")[:1].isdecimal():  # Some "words" hold spaces.
            continue
        with at_line(path, number):
            if len(fields) != width + 1:
                raise ValueError(f"the line has {len(fields) - 1} numbers, and the first has {width}")
            if not np.isfinite(vector := np.array(fields[1:], np.float32)).all():
                raise ValueError("a number is not finite")
        if word.islower() or word.lower() not in vectors:
            vectors[word.lower()] = vector
    return vectors


def _from_word_pieces(name: str, wanted: set[str]) -> Vectors:
    backend, table = Encoder.from_pretrained(name).tokenizer.backend, word_piece_table(name)
    pieces = {word: backend.encode(word, add_special_tokens=False) for word in wanted}
    return {word: table[own.ids].mean(axis=0) for word, own in pieces.items() if own.ids and "[UNK]" not in own.tokens}
