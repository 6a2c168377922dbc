"""Text to token ids and back, with DukeNet's rules for cutting."""

import difflib
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

import msgspec
import numpy as np
import tokenizers
from jaxtyping import Int

_CHUNK = 8192
_LONGEST_SOURCE = 4096  # In characters; a decoder sees less than this of any sentence.


class SpecialIds(msgspec.Struct, frozen=True):
    cls: int
    sep: int
    pad: int
    bos: int
    eos: int


class Texts(NamedTuple):
    """Token sequences, padded with zeros. Only `lengths` says where one ends."""

    ids: Int[np.ndarray, "texts longest"]
    lengths: Int[np.ndarray, " texts"]

    @staticmethod
    def join(*groups: "Texts") -> "Texts":
        width = max(group.ids.shape[1] for group in groups)
        ids = np.concatenate([np.pad(group.ids, [(0, 0), (0, width - group.ids.shape[1])]) for group in groups])
        return Texts(ids, np.concatenate([group.lengths for group in groups]))

    def distinct(self) -> tuple["Texts", Int[np.ndarray, " texts"]]:
        """The distinct sequences, and the row of each original one."""
        as_bytes = self.ids.view(f"V{self.ids.strides[0]}")[:, 0]
        _, first, rows = np.unique(as_bytes, return_index=True, return_inverse=True)
        return Texts(self.ids[first], self.lengths[first]), rows.astype(np.int32)


class Tokenizer:
    def __init__(self, backend: tokenizers.Tokenizer, special: SpecialIds) -> None:
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = True  # A user's "[SEP]" is text.
        if isinstance(backend.decoder, tokenizers.decoders.WordPiece):
            backend.decoder.cleanup = False
        self.backend, self.special = backend, special

    def utterances(self, texts: Sequence[str], limit: int) -> Texts:
        """`[CLS] text [SEP]`; a long one keeps its end."""
        return self.exchanges([[text] for text in texts], limit)

    def exchanges(self, groups: Sequence[Sequence[str]], limit: int) -> Texts:
        """`[CLS] text [SEP] text [SEP] ...`, without the empty texts; a long one keeps its end."""
        cls, sep, pieces = self.special.cls, self.special.sep, self._pieces([t for own in groups for t in own])
        joined = ([i for ids in itertools.islice(pieces, len(own)) if ids for i in (*ids, sep)] for own in groups)
        return _padded(([cls, *(ids or [sep])[1 - limit :]] for ids in joined), len(groups), limit)

    def sentences(self, texts: Sequence[str], limit: int) -> Texts:
        """`[CLS] text [SEP]`; a long one keeps its start."""
        framed = ([self.special.cls, *ids[: limit - 2], self.special.sep] for ids in self._pieces(texts))
        return _padded(framed, len(texts), limit)

    def targets(self, texts: Sequence[str], limit: int) -> Texts:
        """`text EOS`; a long one loses its end, and EOS with it."""
        return _padded(([*ids, self.special.eos][:limit] for ids in self._pieces(texts)), len(texts), limit)

    def decode(self, ids: Sequence[int]) -> str:
        reply = itertools.takewhile(lambda token: token != self.special.eos, ids)
        kept = [token for token in reply if token not in (self.special.bos, self.special.pad)]
        return self.backend.decode(kept, skip_special_tokens=False)

    def respell(self, reply: str, source: str) -> str:
        """Decoding gives the tokenizer's words with spaces between. Runs of them that `source` has are written as it
        writes them, and the other punctuation is closed up."""
        source, words = source[:_LONGEST_SOURCE], reply.split()
        encoding, spans = self.backend.encode(source, add_special_tokens=False), []
        for _, group in itertools.groupby(
            zip(encoding.word_ids, encoding.ids, encoding.offsets, strict=True), itemgetter(0)
        ):
            _, ids, offsets = zip(*group, strict=True)
            spans.append((self.backend.decode(ids, skip_special_tokens=False), offsets[0][0], offsets[-1][1]))
        parts, matcher = [], difflib.SequenceMatcher(None, words, [span[0] for span in spans], autojunk=False)
        for kind, start, stop, first, last in matcher.get_opcodes():
            copied = kind == "equal" and (stop - start > 1 or first > 0)
            parts += [source[spans[first][1] : spans[last - 1][2]]] if copied else words[start:stop]
        text = re.sub(r" (?=[.,!?;:%)](?: |$))|(?<=[($]) | (['-]) ", lambda match: match[1] or "", " ".join(parts))
        return re.sub(r"^\w|\bi\b(?![.-])", lambda match: match[0].upper(), " ".join(text.split()))

    def _pieces(self, texts: Sequence[str]) -> Iterator[list[int]]:
        for start in range(0, len(texts), _CHUNK):
            chunk = [text.strip() for text in texts[start : start + _CHUNK]]
            yield from (own.ids for own in self.backend.encode_batch_fast(chunk, add_special_tokens=False))


def _padded(sequences: Iterable[list[int]], count: int, limit: int) -> Texts:
    result = Texts(np.zeros((count, limit), np.int32), np.zeros(count, np.int32))
    for row, ids in enumerate(sequences):
        result.ids[row, : len(ids)], result.lengths[row] = ids, len(ids)
    return result
