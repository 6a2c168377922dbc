"""What the user, the system and the knowledge base have said about each entity, turn by turn, for SEntNet+."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from kgc_jax.data.entities import NAME, Mention, as_number, parse_facts
from kgc_jax.data.selection import Exchange
from kgc_jax.data.templates import Templates

MOST_ENTITIES = 24
_RANKINGS = 2  # How many numeric relations results are ranked by.


class Evidence(NamedTuple):
    """All that is known when a turn is to be answered."""

    query: list[Mention]
    entities: list[Mention]  # The results that head some order, and then those mentioned last.
    features: list[list[bool]]  # For each of them.
    flags: list[bool]


class _Speaker:
    def __init__(self) -> None:
        self.last_turn: dict[Mention, int] = {}
        self.counts: Counter[Mention] = Counter()
        self.latest: dict[str | None, Mention] = {}
        self.changed: set[Mention] = set()
        self.turns = 0

    def say(self, entities: Sequence[Mention]) -> None:
        self.turns += 1
        self.changed = {entity for entity in entities if self.latest.get(entity.type, entity) != entity}
        self.last_turn |= dict.fromkeys(entities, self.turns)
        self.latest |= {entity.type: entity for entity in entities}
        self.counts.update(entities)

    def features(self, entity: Mention, results_at: int) -> list[bool]:
        if (turn := self.last_turn.get(entity)) is None:
            return [False] * 9
        age, latest = self.turns - turn, self.latest[entity.type] == entity
        timing = [age == 0, age == 1, age <= 3, turn == results_at, turn > results_at]
        return [True, latest, entity in self.changed, self.counts[entity] > 1, *timing]


class Witness:
    """Follows one dialogue."""

    def __init__(self, templates: Templates, aliases: Mapping[str, str]) -> None:
        self._templates, self._aliases = templates, aliases
        self._user, self._system = _Speaker(), _Speaker()
        self._mentioned: dict[Mention, None] = {}
        self._results: dict[str, dict[str, str]] = {}
        self._results_at = -1

    def follow(self, turns: Sequence[Exchange]) -> Iterator[Evidence]:
        """A turn's response is read only after that turn's evidence has been given."""
        entities = self._templates.entities
        for number, turn in enumerate(turns):
            if turn.results:
                self._results, self._results_at = {}, number
                for name, relation, value in parse_facts(turn.results):
                    if name in entities.attributes:
                        self._results.setdefault(name, dict(entities.attributes[name]))[relation] = value
            query = entities.mentions(turn.query, self._aliases)
            self._hear(self._user, self._templates.entities_in(query))
            yield self._evidence(query, bool(turn.results))
            self._hear(self._system, self._templates.said.get(turn.response or "", []))

    def _hear(self, speaker: _Speaker, entities: Sequence[Mention]) -> None:
        speaker.say(entities)
        for entity in entities:
            self._mentioned.pop(entity, None)
            self._mentioned[entity] = None

    def _evidence(self, query: list[Mention], returned_now: bool) -> Evidence:
        user, system, at, attributes = self._user, self._system, self._results_at, self._templates.entities.attributes
        left = [name for name in self._results if system.last_turn.get(Mention(name, NAME), -1) <= at]
        fitting = [name for name in left if not self._clashes(self._results[name])]
        heads = [head for names in (list(self._results), left, fitting) for head in self._heads(names)]
        offered = attributes[system.latest[NAME].text] if NAME in system.latest else {}
        returned = next(iter(self._results.values()), {})
        values = [Mention(own[r], r) for own in (offered, returned) for r in self._templates.types if r in own]
        named = [Mention(name, NAME) for name in heads if name]
        entities = list(dict.fromkeys([*named, *reversed(self._mentioned), *values]))[:MOST_ENTITIES]

        def features(entity: Mention) -> list[bool]:
            text, relation = entity.text, entity.type or ""
            base = [text in self._results, *(text == head for head in heads)]
            base.append(bool(returned) and all(own.get(relation) == text for own in self._results.values()))
            across = [offered.get(relation) == text, relation == NAME and self._clashes(attributes[text])]
            return user.features(entity, at) + system.features(entity, at) + base + across

        flags = [returned_now, at >= 0, *(len(own) > n for own in (self._results, left, fitting) for n in (0, 1, 4))]
        return Evidence(query, entities, list(map(features, entities or [Mention("", None)])), flags)

    def _clashes(self, attributes: Mapping[str, str]) -> bool:
        return any(attributes.get(r or "", wish.text) != wish.text for r, wish in self._user.latest.items())

    def _heads(self, names: Sequence[str]) -> list[str | None]:
        """The first one listed, and the highest and lowest by each numeric relation."""
        heads = [names[0] if names else None]
        for relation in [*reversed(self._templates.entities.numeric), *[""] * _RANKINGS][:_RANKINGS]:
            ranks = {n: rank for n in names if (rank := as_number(self._results[n].get(relation, ""))) is not None}
            heads += [best(ranks, key=ranks.__getitem__, default=None) for best in (max, min)]
        return heads
