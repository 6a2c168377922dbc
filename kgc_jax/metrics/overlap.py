"""Word overlap between a reply and a reference, defined as in the DukeNet authors' scripts."""

import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

Words = Sequence[str]

_NORMALISER, _SPLITTER = BertNormalizer(lowercase=True), BertPreTokenizer()
_NOT_CONTENT = {"a", "an", "the", *string.punctuation}


def normalise(text: str) -> list[str]:
    """The words that uncased BERT sees, whatever encoder the model has."""
    return [word for word, _ in _SPLITTER.pre_tokenize_str(_NORMALISER.normalize_str(text))]


def ngrams(words: Words, n: int) -> list[tuple[str, ...]]:
    return list(zip(*(words[start:] for start in range(n)), strict=False))


def rouge_n(reply: Words, reference: Words, n: int) -> float:
    """F1 over *sets* of n-grams."""
    ours, theirs = set(ngrams(reply, n)), set(ngrams(reference, n))
    return _f1(len(ours & theirs), len(ours), len(theirs))


def rouge_l(reply: Words, reference: Words) -> float:
    """The F-measure of the longest common subsequence, with beta = precision / recall."""
    common = _common_subsequence(reply, reference)
    if not common:
        return 0.0
    precision, recall = common / len(reply), common / len(reference)
    weight = (precision / recall) ** 2
    return (1 + weight) * precision * recall / (recall + weight * precision)


def unigram_f1(reply: Words, reference: Words) -> float:
    """F1 over multisets, without articles and ASCII punctuation."""
    ours, theirs = (Counter(word for word in words if word not in _NOT_CONTENT) for words in (reply, reference))
    return _f1((ours & theirs).total(), ours.total(), theirs.total())


def distinct(replies: Iterable[Words], n: int) -> float:
    grams = [gram for words in replies for gram in ngrams(words, n)]
    return len(set(grams)) / max(len(grams), 1)


def _f1(shared: int, ours: int, theirs: int) -> float:
    return 2 * shared / (ours + theirs) if shared else 0.0


def _common_subsequence(a: Words, b: Words) -> int:
    """Its length. A row of the usual table is one integer, with a 0 bit wherever the row rises."""
    places: dict[str, int] = defaultdict(int)
    for column, word in enumerate(b):
        places[word] |= 1 << column
    row = ones = (1 << len(b)) - 1
    for word in a:
        matches = row & places[word]
        row = (row + matches | row - matches) & ones
    return len(b) - row.bit_count()
