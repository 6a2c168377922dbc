"""The candidates as templates whose slots take entities, for SEntNet+. No rule here knows any one domain."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from kgc_jax.data.entities import NAME, Entities, Mention, Parse
from kgc_jax.data.packing import pad_rows


def ngrams_of(mentions: Iterable[Mention]) -> list[str]:
    """The distinct unigrams and bigrams of a line, with each entity replaced by its type."""
    words = [word for m in mentions for word in ([f"<{m.type}>"] if m.type else m.text.lower().split())]
    return list(dict.fromkeys([*words, *map(" ".join, itertools.pairwise(["<start>", *words, "<end>"]))]))


class Templates:
    """A private value, such as a phone number, stands for its owner. What follows from that owner takes no slot."""

    def __init__(self, entities: Entities, candidates: Sequence[str]) -> None:
        self.entities, self.types = entities, [NAME, *entities.shared]
        facts = ((name, *fact) for name, own in entities.attributes.items() for fact in own.items())
        self._owners = {value: name for name, relation, value in facts if relation in entities.private}

        parses = entities.parse(candidates)
        slots = [self._slots(parse) for parse in parses]
        self.said = dict(zip(candidates, slots, strict=True))
        """The entities that each candidate is chosen for."""
        self.numbers = {entity: number for number, entity in enumerate(dict.fromkeys(itertools.chain(*slots)))}
        self.entity_types = np.array([self.types.index(entity.type or "") for entity in self.numbers], np.int32)
        self.slots = pad_rows(([self.numbers[e] for e in own] for own in slots), len(slots), max(map(len, slots)))

        keys = [(parse.template, tuple(e.type for e in own)) for parse, own in zip(parses, slots, strict=True)]
        distinct = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        self.of_candidate = np.array([distinct[key] for key in keys], np.int32)
        self.ngrams = [ngrams_of(key[0]) for key in distinct]

    def entities_in(self, mentions: Iterable[Mention]) -> list[Mention]:
        named = (Mention(self._owners[m.text], NAME) if m.text in self._owners else m for m in mentions if m.type)
        return [entity for entity in dict.fromkeys(named) if entity.type in self.types]

    def _slots(self, parse: Parse) -> list[Mention]:
        said = self.entities_in(map(Mention, parse.entities, parse.slots))
        known = [self.entities.attributes[entity.text] for entity in said if entity.type == NAME]
        return [entity for entity in said if not any(own.get(entity.type or "") == entity.text for own in known)]
