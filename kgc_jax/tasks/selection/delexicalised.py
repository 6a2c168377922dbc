"""Dialogues as n-grams without entities, and evidence about those entities, for SEntNet+."""

import functools
from collections.abc import Callable, Sequence
from typing import Self

import jax
import numpy as np
from jax.typing import DTypeLike
from msgspec import Struct

from kgc_jax.config.selection import SelectionConfig, SEntNetPlusConfig
from kgc_jax.data.entities import Entities, Fact, known_facts
from kgc_jax.data.evidence import MOST_ENTITIES, Witness
from kgc_jax.data.packing import pad_rows
from kgc_jax.data.selection import SelectionData, SelectionDialogue
from kgc_jax.data.table import NONE, Indices
from kgc_jax.data.templates import Templates, ngrams_of
from kgc_jax.data.vocabulary import Vocabulary
from kgc_jax.models.selection.sentnet_plus import Catalogue, SEntNetPlus, Turns
from kgc_jax.tasks.selection.tables import Shape, candidate_labels, padded_rows, padded_turns, padded_width


class TemplateReader(Struct, tag=True, dict=True):
    candidates: list[str]
    words: Vocabulary  # Of n-grams.
    facts: list[Fact]
    taught: list[int]  # The candidates that are responses in training.
    aliases: dict[str, str]

    @classmethod
    def fit(cls, train: Sequence[SelectionDialogue], data: SelectionData) -> Self:
        entities = Entities(facts := known_facts(train, data), data.candidates)
        aliases, queries = entities.find_aliases(train), {turn.query for own in train for turn in own.turns}
        lines = [ngrams_of(entities.mentions(query, aliases)) for query in queries]
        words = Vocabulary.of(lines + Templates(entities, data.candidates).ngrams)
        return cls(data.candidates, words, facts, data.taught(train), aliases)

    @functools.cached_property
    def templates(self) -> Templates:
        return Templates(Entities(self.facts, self.candidates), self.candidates)

    def network(self, config: SelectionConfig, dtype: DTypeLike) -> SEntNetPlus:
        assert isinstance(config.model, SEntNetPlusConfig)
        own, taught = self.templates, np.isin(np.arange(len(self.candidates)), self.taught)
        ngrams = self.words.encode(own.ngrams, padded_width(own.ngrams, 2 * config.data.line_length))
        catalogue = Catalogue(own.of_candidate, own.slots, taught, ngrams, own.entity_types, len(own.types))
        return SEntNetPlus(config.model, padded_rows(self.words), catalogue, config.model.dropout, dtype)

    def table(self, dialogues: Sequence[SelectionDialogue], config: SelectionConfig) -> "TemplateTable":
        return TemplateTable(dialogues, self, config.data.line_length)


class TemplateTable:
    def __init__(self, dialogues: Sequence[SelectionDialogue], reader: TemplateReader, limit: int) -> None:
        self.labels = candidate_labels(dialogues, reader.candidates)
        self._turns = [_turns(*pair, reader, limit) for pair in zip(dialogues, self.labels, strict=True)]

    def shape(self, dialogues: Indices) -> Shape:
        return (padded_turns(max(len(self.labels[dialogue]) for dialogue in dialogues)),)

    def inputs(self, groups: Sequence[Indices], shape: Shape) -> Callable[[Indices], Turns]:
        """Padding repeats a dialogue's last turn. It comes after all real turns, so none reads it."""

        def stacked(*arrays: np.ndarray) -> np.ndarray:
            return np.stack([own.take(np.arange(shape[0]), axis=0, mode="clip") for own in arrays])

        return lambda group: jax.tree.map(stacked, *(self._turns[dialogue] for dialogue in group))

    def options(self, group: Indices, shape: Shape) -> None:
        return None


def _turns(dialogue: SelectionDialogue, labels: Indices, reader: TemplateReader, limit: int) -> Turns:
    own, size = reader.templates, (len(labels), MOST_ENTITIES)
    seen = list(Witness(own, reader.aliases).follow(dialogue.turns))
    features = np.zeros((*size, len(seen[0].features[0])), bool)
    for row, evidence in zip(features, seen, strict=True):
        row[: len(evidence.features)] = evidence.features
    return Turns(
        ngrams=reader.words.encode([ngrams_of(evidence.query) for evidence in seen], limit),
        previous_template=np.append(NONE, np.where(labels == NONE, NONE, own.of_candidate[labels])[:-1]),
        entities=pad_rows(([own.numbers.get(e, NONE) for e in evidence.entities] for evidence in seen), *size),
        types=pad_rows(([own.types.index(e.type or "") for e in evidence.entities] for evidence in seen), *size),
        features=features,
        flags=np.array([evidence.flags for evidence in seen]),
    )
