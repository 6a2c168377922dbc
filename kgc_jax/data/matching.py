"""How far sentences and utterances share their word pieces, at a cost that is linear in the pool."""

import numpy as np
import scipy.sparse
from jaxtyping import Float, Int

from kgc_jax.data.packing import token_places
from kgc_jax.data.table import NONE
from kgc_jax.data.tokenizer import Texts

KINDS = ("bm25", "recall", "precision", "bigrams")

LENGTH_WEIGHT, _K1 = 0.75, 1.5  # BM25's b and k1.
_BITS = 22  # Of a word piece's id.


def token_counts(texts: Texts, vocabulary_size: int) -> Int[np.ndarray, " vocabulary"]:
    return np.bincount(texts.ids[np.arange(texts.ids.shape[1]) < texts.lengths[:, None]], minlength=vocabulary_size)


def rarities(texts: Texts, vocabulary_size: int) -> Float[np.ndarray, " vocabulary"]:
    """From 1.5 for a word piece that no text has, down to 0 for one that is as frequent as the texts are many."""
    count = len(texts.lengths) + 1
    return (1.5 * np.log(count / (token_counts(texts, vocabulary_size) + 1)).clip(0) / np.log(count)).astype(np.float32)


def overlaps(
    texts: Texts,
    sentences: Int[np.ndarray, "batch pool"],
    utterances: Int[np.ndarray, "batch said"],
    rarity: Float[np.ndarray, " vocabulary"] | None = None,
    b: float = LENGTH_WEIGHT,
) -> Float[np.ndarray, "batch pool said kinds"]:
    """Between the rows of each pool, which is padded with NONE, and those of its utterances. IDF is the pool's own,
    times any `rarity`.

    Recall is the share of the utterance's IDF that the sentence has, and precision the IDF that they share for each
    piece of the sentence. The last kind is the share of the sentence's bigrams that the utterance has.
    """
    (batch, width), sizes = sentences.shape, np.maximum((sentences != NONE).sum(axis=1), 1)
    lengths = np.where(sentences == NONE, 0, texts.lengths[sentences] - 2)
    counts, said, terms = _shared_terms(texts, sentences, utterances, bigrams=False)
    owner, piece = np.divmod(terms >> _BITS, 2**_BITS)
    frequency = np.bincount(counts.indices, minlength=len(owner))
    idf = np.log1p((sizes[owner] - frequency + 0.5) / (frequency + 0.5)).astype(np.float32)
    weighted = said * (idf if rarity is None else idf * rarity[piece])[:, None]

    relative = (lengths / np.maximum(lengths.sum(axis=1) / sizes, 1)[:, None]).ravel().astype(np.float32)
    saturated = counts.copy()
    saturated.data *= (_K1 + 1) / (counts.data + _K1 * (1 - b + b * np.repeat(relative, np.diff(counts.indptr))))
    pairs, said_pairs, _ = _shared_terms(texts, sentences, utterances, bigrams=True)
    products = saturated @ weighted, counts.sign() @ weighted, pairs @ said_pairs
    bm25, shared, bigrams = (own.reshape(batch, width, -1) for own in products)

    totals = np.zeros(utterances.shape, np.float32)
    np.add.at(totals, owner, weighted)
    pieces, rarest = np.maximum(lengths, 1)[..., None], np.log1p(sizes / 1.5)[:, None, None]
    kinds = bm25 / rarest, shared / np.maximum(totals, 1e-6)[:, None], shared / (rarest * pieces), bigrams / pieces
    return np.stack(kinds, axis=-1, dtype=np.float32)


def _shared_terms(
    texts: Texts, sentences: np.ndarray, utterances: np.ndarray, bigrams: bool
) -> tuple[scipy.sparse.csr_array, np.ndarray, np.ndarray]:
    """A column for each term that a batch row's utterances have: how often each sentence has it, which of the
    utterances have it, and its number."""
    (sentence, sentence_terms), (utterance, terms) = (_terms(texts, own, bigrams) for own in (sentences, utterances))
    terms, column = np.unique(terms, return_inverse=True)
    said = np.zeros((len(terms), utterances.shape[1]), np.float32)
    said[column, utterance % utterances.shape[1]] = 1
    column = terms.searchsorted(sentence_terms)
    found = np.append(terms, NONE)[column] == sentence_terms
    entries = np.ones(found.sum(), np.float32), (sentence[found], column[found])
    return scipy.sparse.csr_array(entries, shape=(sentences.size, len(terms))), said, terms


def _terms(texts: Texts, rows: np.ndarray, bigrams: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each term between [CLS] and [SEP]: its text, and a number for it that no other batch row shares."""
    flat = rows.ravel()
    text, position = token_places(np.where(flat == NONE, 0, np.maximum(texts.lengths[flat] - 2 - bigrams, 0)))
    place, ids = flat[text] * np.int64(texts.ids.shape[1]) + position + 1, texts.ids.ravel()
    terms = (text // rows.shape[1] << _BITS | ids[place]) << _BITS
    return text, terms | ids[place + 1] if bigrams else terms
