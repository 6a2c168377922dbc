"""Text to token ids and back, with DukeNet's rules for cutting."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import tokenizers
from jaxtyping import Int

_CHUNK = 8192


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
        cls, sep = self.special.cls, self.special.sep
        return self._encode(texts, limit, lambda ids: [cls, *[*ids, sep][1 - limit :]])

    def sentences(self, texts: Sequence[str], limit: int) -> Texts:
        """`[CLS] text [SEP]`; a long one keeps its start."""
        return self._encode(texts, limit, lambda ids: [self.special.cls, *ids[: limit - 2], self.special.sep])

    def targets(self, texts: Sequence[str], limit: int) -> Texts:
        """`text EOS`; a long one loses its end, and EOS with it."""
        return self._encode(texts, limit, lambda ids: [*ids, self.special.eos][:limit])

    def decode(self, ids: Sequence[int]) -> str:
        reply = itertools.takewhile(lambda token: token != self.special.eos, ids)
        kept = [token for token in reply if token not in (self.special.bos, self.special.pad)]
        return self.backend.decode(kept, skip_special_tokens=False)

    def _encode(self, texts: Sequence[str], limit: int, frame: Callable[[list[int]], list[int]]) -> Texts:
        result = Texts(np.zeros((len(texts), limit), np.int32), np.zeros(len(texts), np.int32))
        for start in range(0, len(texts), _CHUNK):
            encodings = self.backend.encode_batch_fast(
                [text.strip() for text in texts[start : start + _CHUNK]], add_special_tokens=False
            )
            for row, encoding in enumerate(encodings, start):
                ids = frame(encoding.ids)
                result.ids[row, : len(ids)], result.lengths[row] = ids, len(ids)
        return result
