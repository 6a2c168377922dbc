"""Dialogues as utterances, actions and the tracker's flags, for the HHCN reconstruction."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Self

import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Int
from msgspec import Struct

from kgc_jax.config.selection import HHCNConfig, SelectionConfig
from kgc_jax.data.actions import Actions
from kgc_jax.data.entities import Entities, Fact, known_facts
from kgc_jax.data.packing import fill, pad_rows, round_up
from kgc_jax.data.selection import SelectionData, SelectionDialogue
from kgc_jax.data.table import NONE, Indices
from kgc_jax.data.vocabulary import PADDING, Vocabulary, words_of
from kgc_jax.models.selection.hhcn import HHCN, Observations
from kgc_jax.tasks.selection.tables import Shape, padded_rows, padded_turns, padded_width

_LONGEST_WORD = 12


class HybridReader(Struct, tag=True, dict=True):
    candidates: list[str]
    words: Vocabulary
    characters: Vocabulary
    facts: list[Fact]
    taught: list[int]  # The candidates that are responses in training.
    aliases: dict[str, str]

    @classmethod
    def fit(cls, train: Sequence[SelectionDialogue], data: SelectionData) -> Self:
        facts = known_facts(train, data)
        words = Vocabulary.of(words_of(turn.query) for dialogue in train for turn in dialogue.turns)
        aliases = Entities(facts, data.candidates).find_aliases(train)
        return cls(data.candidates, words, Vocabulary.of(words.symbols), facts, data.taught(train), aliases)

    @functools.cached_property
    def actions(self) -> Actions:
        return Actions(Entities(self.facts, self.candidates), self.candidates, self.taught, self.aliases)

    def network(self, config: SelectionConfig, dtype: DTypeLike) -> HHCN:
        assert isinstance(config.model, HHCNConfig)
        sizes = padded_rows(self.words), padded_rows(self.characters), len(self.actions)
        return HHCN(config.model, *sizes, config.model.dropout, dtype)

    def table(self, dialogues: Sequence[SelectionDialogue], config: SelectionConfig) -> "HybridTable":
        return HybridTable(dialogues, self, config.data.line_length)


class HybridTable:
    def __init__(self, dialogues: Sequence[SelectionDialogue], reader: HybridReader, limit: int) -> None:
        actions = self._actions = reader.actions
        self._states = [list(actions.track(dialogue.turns)) for dialogue in dialogues]
        self._flags = [np.array([state.flags for state in states]) for states in self._states]
        self.labels = [
            np.array([actions.taken(turn.response, state) for turn, state in zip(dialogue.turns, states, strict=True)])
            for dialogue, states in zip(dialogues, self._states, strict=True)
        ]

        numbers = {"": 0}
        self._queries = [[numbers.setdefault(turn.query, len(numbers)) for turn in own.turns] for own in dialogues]
        sentences = [words_of(text) for text in numbers]
        seen = Vocabulary.of(sentences)  # A word that training lacked still has its spelling.
        self._utterances = seen.encode(sentences, padded_width(sentences, limit))
        spelt = ["", "", *seen.symbols]
        self._words = reader.words.encode([[word] if word else [] for word in spelt], 1)[:, 0]
        self._spellings = reader.characters.encode(spelt, _LONGEST_WORD)
        self._usual_room = functools.cache(self._sampled_room)

    def shape(self, dialogues: Indices) -> Shape:
        return (padded_turns(max(len(self.labels[dialogue]) for dialogue in dialogues)),)

    def inputs(self, groups: Sequence[Indices], shape: Shape) -> Callable[[Indices], Observations]:
        room = max(self._room(groups), self._usual_room(shape, len(groups[0])))
        return functools.partial(self._observations, room, shape)

    def _room(self, groups: Iterable[Indices]) -> int:
        return round_up(max(len(own) for group in groups for own in self._distinct(group)), smallest_step=64)

    def _sampled_room(self, shape: Shape, size: int) -> int:
        """Enough for a group of half as many dialogues again, so that no later epoch is likely to need another."""
        alike = [number for number, own in enumerate(self.labels) if padded_turns(len(own)) == shape[0]]
        return self._room(np.random.default_rng(0).choice(alike, (20, size + size // 2)))

    def _observations(self, room: int, shape: Shape, group: Indices) -> Observations:
        (utterances, words), (turns,) = self._distinct(group), shape
        queries = pad_rows((self._queries[dialogue] for dialogue in group), len(group), turns)
        flags = np.zeros((len(group), turns, self._flags[0].shape[1]), bool)
        for row, dialogue in zip(flags, group, strict=True):
            row[: len(self._flags[dialogue])] = self._flags[dialogue]
        return Observations(
            words=self._words[fill(words, room)],
            spellings=self._spellings[fill(words, room)],
            utterances=words.searchsorted(self._utterances[fill(utterances, room)]),
            queries=utterances.searchsorted(queries),
            previous_actions=pad_rows(([NONE, *self.labels[own][:-1]] for own in group), len(group), turns),
            flags=flags,
        )

    def options(self, group: Indices, shape: Shape) -> Int[np.ndarray, "batch turns options"]:
        return np.stack(
            [pad_rows(map(self._actions.fill, self._states[d]), shape[0], len(self._actions)) for d in group]
        )

    def _distinct(self, group: Indices) -> tuple[Indices, Indices]:
        utterances = np.unique(np.concatenate([self._queries[dialogue] for dialogue in group]))
        return utterances, np.union1d(self._utterances[utterances], [PADDING])
