"""The entities of a knowledge base, and replies as templates with typed slots. No rule here knows any one domain."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from kgc_jax.data.selection import SelectionData, SelectionDialogue
from kgc_jax.data.vocabulary import words_of

NAME = "<name>"
"""The type of the things that facts are about. Every other type is a relation."""

_LEAST_FILLERS, _LONGEST = 5, 100
_PREFIX, _LEAST_ECHOES = 4, 3


class Fact(NamedTuple):
    name: str
    relation: str
    value: str


class Mention(NamedTuple):
    """A word of a text, or an entity and its type."""

    text: str
    type: str | None


class Parse(NamedTuple):
    """A reply as words and typed slots, and the entities in those slots."""

    template: tuple[Mention, ...]
    entities: tuple[str, ...]

    @property
    def slots(self) -> list[str]:
        return [part.type for part in self.template if part.type]


def parse_facts(lines: Iterable[str]) -> Iterator[Fact]:
    """The lines of the form `name relation value`. A value of several words is joined by underscores."""
    return (Fact(words[0], words[1], "_".join(words[2:])) for words in map(words_of, lines) if len(words) >= 3)


def known_facts(train: Sequence[SelectionDialogue], data: SelectionData) -> list[Fact]:
    """Those of the knowledge base, and those that training dialogues were given."""
    results = (line for dialogue in train for turn in dialogue.turns for line in turn.results)
    return list(parse_facts(dict.fromkeys([*data.facts, *results])))


class Entities:
    def __init__(self, facts: Sequence[Fact], candidates: Sequence[str]) -> None:
        """A relation counts if it is stated of two things, since a notice of no results can look like a fact."""
        owners = Counter(relation for _, relation in {fact[:2] for fact in facts})
        facts = [fact for fact in dict.fromkeys(facts) if owners[fact.relation] > 1]
        self.attributes: dict[str, dict[str, str]] = defaultdict(dict)
        values = defaultdict(list)
        for name, relation, value in facts:
            self.attributes[name][relation] = value
            values[relation].append(value)
        self.numeric = [relation for relation, own in values.items() if None not in map(as_number, own)]
        self.ranked_by = next(reversed(self.numeric), None)
        """A numeric relation, such as a rating."""
        self.private = {relation for relation, own in values.items() if len(set(own)) == len(own)}
        """The relations whose values have one owner each, such as a phone number."""
        self.shared = sorted(values.keys() - self.private - {self.ranked_by})
        """The relations that a user can search by."""

        self._types = {value: relation for _, relation, value in facts if relation != self.ranked_by}
        self._types |= dict.fromkeys(self.attributes, NAME)
        self._prefixes = {entity[:end] for entity in self._types for end, sign in enumerate(entity) if sign == "_"}
        self._types |= self._induce_types(candidates, exclude=set(values))

    def mentions(self, text: str, aliases: Mapping[str, str] | None = None) -> list[Mention]:
        """Words that spell an entity when joined by underscores are merged, the longest run first."""
        words, found, start = [(aliases or {}).get(word, word) for word in words_of(text)], [], 0
        while start < len(words):
            joined, reach, entity, end = words[start], start + 1, words[start], start + 1
            while joined in self._prefixes and reach < len(words):
                joined, reach = f"{joined}_{words[reach]}", reach + 1
                if joined in self._types:
                    entity, end = joined, reach
            found.append(Mention(entity, self._types.get(entity)))
            start = end
        return found

    def parse(self, candidates: Sequence[str]) -> list[Parse]:
        """A template that only one candidate fills is left as words, since an entity may also be a plain word."""
        parses = [_parse(self.mentions(text)) for text in candidates]
        fillings = Counter(parse.template for parse in parses)
        return [
            parse if parse.entities and fillings[parse.template] > 1 else Parse((Mention(text, None),), ())
            for text, parse in zip(candidates, parses, strict=True)
        ]

    def find_aliases(self, dialogues: Iterable[SelectionDialogue]) -> dict[str, str]:
        """Users' other spellings of a value: words that start as it does, and after which the system mostly says it."""
        said: Counter[str] = Counter()
        echoed: Counter[tuple[str, str]] = Counter()
        for dialogue in dialogues:
            words = {m.text for turn in dialogue.turns for m in self.mentions(turn.query) if not m.type}
            values = {m.text for t in dialogue.turns for m in self.mentions(t.response or "") if m.type in self.shared}
            said.update(words)
            echoed.update((w, v) for w in words for v in values if len(w) >= _PREFIX and w[:_PREFIX] == v[:_PREFIX])
        return {w: v for (w, v), count in sorted(echoed.items()) if count >= max(_LEAST_ECHOES, said[w] / 2)}

    def _induce_types(self, candidates: Sequence[str], exclude: set[str]) -> dict[str, str]:
        """A word gets a type if enough values of that type fill its place in candidates that are otherwise the same."""
        fillers: dict[tuple[int, ...], dict[Mention, None]] = defaultdict(dict)
        for mentions in map(self.mentions, candidates):
            texts = [mention.text for mention in mentions[:_LONGEST]]
            for place, mention in enumerate(mentions[:_LONGEST]):
                fillers[place, hash((*texts[:place], *texts[place + 1 :]))][mention] = None
        induced: dict[str, str] = {}
        for own in fillers.values():
            for relation, count in Counter(m.type for m in own if m.type in self.shared).most_common(1):
                if relation and count >= _LEAST_FILLERS:
                    induced |= {m.text: relation for m in own if not m.type and m.text not in exclude}
        return induced


def _parse(mentions: Sequence[Mention]) -> Parse:
    template = tuple(Mention("", mention.type) if mention.type else mention for mention in mentions)
    return Parse(template, tuple(mention.text for mention in mentions if mention.type))


def as_number(text: str) -> float | None:
    return float(text) if text.replace(".", "", 1).isdecimal() else None
