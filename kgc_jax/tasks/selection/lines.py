"""Dialogues as lines of words, for SEntNet, EntNet and DQMemNN."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Self

import numpy as np
from jax.typing import DTypeLike
from msgspec import Struct

from kgc_jax.config.selection import DQMemNNConfig, EntityNetworkConfig, SelectionConfig
from kgc_jax.data.packing import pad_rows
from kgc_jax.data.selection import SelectionDialogue
from kgc_jax.data.table import Indices
from kgc_jax.data.vocabulary import Vocabulary, tags_of, words_of
from kgc_jax.models.selection.dqmemnn import DQMemNN
from kgc_jax.models.selection.inputs import Lines, Network, Talk
from kgc_jax.models.selection.sentnet import SEntNet
from kgc_jax.tasks.selection.tables import Shape, candidate_labels, padded_rows, padded_turns, padded_width

_FEWEST_RESULTS = 48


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
        width = padded_width(sentences, limit)
        tags = [tags_of(words) if reader.tags.symbols else [] for words in sentences]
        self._lines = Lines(reader.words.encode(sentences, width), reader.tags.encode(tags, width))

    def take(self, group: Indices, count: int) -> Lines:
        rows = pad_rows((self.rows[dialogue] for dialogue in group), len(group), count)
        return Lines(self._lines.words[rows], self._lines.tags[rows])


class LineTable:
    def __init__(self, dialogues: Sequence[SelectionDialogue], reader: LineReader, limit: int) -> None:
        self.labels = candidate_labels(dialogues, reader.candidates)
        self._returned = [np.cumsum([len(turn.results) for turn in own.turns]) for own in dialogues]
        self._sources = [_Source(lines, reader, limit) for lines in zip(*map(_by_source, dialogues), strict=True)]

    def shape(self, dialogues: Indices) -> Shape:
        """Long dialogues are rare and compiling is slow, so their sizes go up in coarse steps."""
        turns = padded_turns(max(len(self._returned[dialogue]) for dialogue in dialogues))
        needed, results = max(self._returned[dialogue][-1] for dialogue in dialogues), _FEWEST_RESULTS
        while results < max(needed, 2 * turns):
            results, turns = 4 * results, max(turns, 32)
        return turns, results

    def inputs(self, groups: Sequence[Indices], shape: Shape) -> Callable[[Indices], Talk]:
        return functools.partial(self._talk, shape)

    def _talk(self, shape: Shape, group: Indices) -> Talk:
        (turns, results), (user, system, base) = shape, self._sources
        returned = pad_rows((self._returned[dialogue] for dialogue in group), len(group), turns)
        lines = user.take(group, turns), system.take(group, turns), base.take(group, results)
        return Talk(*lines, returned=np.maximum.accumulate(returned, axis=1))

    def options(self, group: Indices, shape: Shape) -> None:
        return None


def _by_source(dialogue: SelectionDialogue) -> Iterator[list[str]]:
    yield [turn.query for turn in dialogue.turns]
    yield [turn.response or "" for turn in dialogue.turns]
    yield [line for turn in dialogue.turns for line in turn.results]
