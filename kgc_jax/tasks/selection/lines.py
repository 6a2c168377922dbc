"""Dialogues as lines of words, for SEntNet, EntNet and DQMemNN."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Self

import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Int
from msgspec import Struct

from kgc_jax.config.selection import DQMemNNConfig, EntityNetworkConfig, SelectionConfig
from kgc_jax.data.packing import fill, pad_rows, round_up, token_places
from kgc_jax.data.selection import SelectionDialogue
from kgc_jax.data.table import Indices
from kgc_jax.data.vocabulary import PADDING, Vocabulary, tags_of, words_of
from kgc_jax.models.selection.dqmemnn import DQMemNN
from kgc_jax.models.selection.inputs import Lines, Network, Talk
from kgc_jax.models.selection.sentnet import SEntNet
from kgc_jax.tasks.selection.tables import Shape, candidate_labels, padded_rows, padded_turns

_USUAL_TURNS, _USUAL_RESULTS, _FEWEST_TOKENS = 24, 32, 256


class LineReader(Struct, tag=True):
    candidates: list[str]
    words: Vocabulary
    tags: Vocabulary

    @classmethod
    def fit(cls, train: Sequence[SelectionDialogue], candidates: list[str], config: SelectionConfig) -> Self:
        texts = {text for dialogue in train for lines in _by_source(dialogue) for text in lines}
        sentences = [words_of(text) for text in texts.union(candidates)]
        tagged = isinstance(config.model, EntityNetworkConfig) and config.model.part_of_speech
        return cls(candidates, Vocabulary.of(sentences), Vocabulary.of(map(tags_of, sentences) if tagged else []))

    def network(self, config: SelectionConfig, dtype: DTypeLike) -> Network:
        model, words, longest = config.model, padded_rows(self.words), config.data.line_length
        if isinstance(model, DQMemNNConfig):
            replies = self.words.encode([words_of(text) for text in self.candidates], longest)
            return DQMemNN(model, words, replies, model.dropout, dtype)
        assert isinstance(model, EntityNetworkConfig)
        return SEntNet(model, words, padded_rows(self.tags), len(self.candidates), longest, model.dropout, dtype)

    def table(self, dialogues: Sequence[SelectionDialogue], config: SelectionConfig) -> "LineTable":
        return LineTable(dialogues, self, config.data.line_length)


class _Source:
    """One source's distinct lines, and which of them each dialogue has. The last is empty, so NONE is padding."""

    def __init__(self, lines: Sequence[list[str]], reader: LineReader, limit: int) -> None:
        numbers: dict[str, int] = {}
        self.rows = [[numbers.setdefault(text, len(numbers)) for text in own] for own in lines]
        sentences = [words_of(text)[:limit] for text in (*numbers, "")]
        tags = [tags_of(words) if reader.tags.symbols else [] for words in sentences]
        self._lengths = np.array([len(words) for words in sentences], np.int32)
        width = max(self._lengths.max(), 1)
        self._words, self._tags = reader.words.encode(sentences, width), reader.tags.encode(tags, width)
        self.tokens = np.array([self._lengths[own].sum() for own in self.rows])

    def take(self, group: Indices, count: int, room: int) -> Lines:
        """`count` lines for each dialogue, and `room` tokens for all of them."""
        rows = pad_rows((self.rows[dialogue] for dialogue in group), len(group), count)
        owners, places = token_places(self._lengths[rows].ravel())
        at = rows.ravel()[owners], places
        return Lines(
            words=fill(self._words[at], room, PADDING),
            tags=fill(self._tags[at], room, PADDING),
            places=fill(places, room, 0),
            owners=fill(owners, room, rows.size),
            lengths=self._lengths[rows],
        )


class LineTable:
    def __init__(self, dialogues: Sequence[SelectionDialogue], reader: LineReader, limit: int) -> None:
        self.labels = candidate_labels(dialogues, reader.candidates)
        self._returned = [np.cumsum([len(turn.results) for turn in own.turns]) for own in dialogues]
        self._sources = [_Source(lines, reader, limit) for lines in zip(*map(_by_source, dialogues), strict=True)]
        self._most_tokens = functools.cache(self._count_most_tokens)

    def shape(self, dialogues: Indices) -> Shape:
        """Long dialogues are rare and compiling is slow, so their sizes go up in coarse steps."""
        turns = max(len(self._returned[dialogue]) for dialogue in dialogues)
        needed = max(self._returned[dialogue][-1] for dialogue in dialogues)
        if turns <= _USUAL_TURNS and needed <= _USUAL_RESULTS:
            return round_up(max(turns, 16), smallest_step=4, steps_per_doubling=4), _USUAL_RESULTS
        turns, results = padded_turns(max(turns, 32)), 2 * _USUAL_RESULTS
        while results < max(needed, 2 * turns):
            results *= 4
        return turns, results

    def inputs(self, groups: Sequence[Indices], shape: Shape) -> Callable[[Indices], Talk]:
        """There is room for any dialogues of this shape, so the draw of batches does not change it."""
        rooms = [round_up(len(groups[0]) * most, _FEWEST_TOKENS, 4) for most in self._most_tokens(shape)]
        return functools.partial(self._talk, shape, rooms)

    def _count_most_tokens(self, shape: Shape) -> list[int]:
        """For each source, in any one dialogue that fits the shape."""
        fitting = (self._shapes <= shape).all(axis=1)
        return [source.tokens[fitting].max() for source in self._sources]

    @functools.cached_property
    def _shapes(self) -> Int[np.ndarray, "dialogues 2"]:
        return np.array([self.shape(np.array([dialogue])) for dialogue in range(len(self.labels))])

    def _talk(self, shape: Shape, rooms: Sequence[int], group: Indices) -> Talk:
        turns, results = shape
        returned = pad_rows((self._returned[dialogue] for dialogue in group), len(group), turns)
        sizes = zip(self._sources, (turns, turns, results), rooms, strict=True)
        user, system, base = (source.take(group, count, room) for source, count, room in sizes)
        return Talk(user, system, base, returned=np.maximum.accumulate(returned, axis=1))

    def options(self, group: Indices, shape: Shape) -> None:
        return None


def _by_source(dialogue: SelectionDialogue) -> Iterator[list[str]]:
    yield [turn.query for turn in dialogue.turns]
    yield [turn.response or "" for turn in dialogue.turns]
    yield [line for turn in dialogue.turns for line in turn.results]
