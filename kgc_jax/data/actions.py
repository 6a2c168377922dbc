"""The hand-designed half of a Hybrid Code Network: a tracker of entities, and actions that it fills in."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kgc_jax.data.entities import NAME, Entities, Parse, as_number, parse_facts
from kgc_jax.data.selection import Exchange
from kgc_jax.data.table import NONE, Indices


class Tracked(NamedTuple):
    """What is known when a turn is to be answered."""

    wanted: tuple[str | None, ...]  # The user's latest value of each shared relation.
    offered: str | None  # The thing that the system named last.
    upcoming: str | None  # The best of the latest results that it has not named since.
    flags: list[bool]


class Actions:
    """An action is a template. One that speaks of a thing is two: for the thing last offered, and for the next."""

    def __init__(
        self, entities: Entities, candidates: Sequence[str], taught: Sequence[int], aliases: Mapping[str, str]
    ) -> None:
        """The actions are the templates of the candidates numbered in `taught`."""
        self._entities, self._aliases = entities, aliases
        parses = entities.parse(candidates)
        self._parses = dict(zip(candidates, parses, strict=True))
        self._candidates: dict[Parse, int] = {}
        for number in (*taught, *range(len(parses))):  # Of two spellings, the one that was taught.
            self._candidates.setdefault(parses[number], number)
        examples = {parses[number].template: parses[number] for number in taught}.values()
        self._plain = [parse for parse in examples if not self._has_thing(parse)]
        self._about = [parse for parse in examples if self._has_thing(parse)]
        self._numbers = {parse.template: number for number, parse in enumerate(self._plain + self._about)}
        self._plain_for, self._about_for = functools.cache(self._fill_plain), functools.cache(self._fill_about)

    def __len__(self) -> int:
        return len(self._plain) + 2 * len(self._about)

    def track(self, turns: Sequence[Exchange]) -> Iterator[Tracked]:
        """A turn's response is read only after that turn's state has been given."""
        entities = self._entities
        wanted: dict[str | None, str | None] = dict.fromkeys(entities.shared)
        offered, results, left, queried = None, [], [], False
        for turn in turns:
            if turn.results:
                results, queried = self._ranked(turn.results), True
                left = list(results)
            said = {m.type: m.text for m in entities.mentions(turn.query, self._aliases) if m.type in wanted}
            changed = [relation in said and said[relation] != value for relation, value in wanted.items()]
            wanted |= said
            flags = [value is not None for value in wanted.values()] + [relation in said for relation in wanted]
            flags += [*changed, queried, bool(turn.results), bool(results), offered is not None, bool(left)]
            for thing in (offered, results[0] if results else None):
                known = entities.attributes.get(thing or "", {})
                flags.append(any(value and known.get(r or "", value) != value for r, value in wanted.items()))
            yield Tracked(tuple(wanted.values()), offered, left[0] if left else None, flags)

            if parse := self._parses.get(turn.response or ""):
                offered = self._named(parse) or offered
                left = [name for name in left if name != self._named(parse)]

    def fill(self, state: Tracked) -> Indices:
        """The candidate that each action gives, or NONE."""
        return np.concatenate(
            [self._plain_for(state.wanted), self._about_for(state.offered), self._about_for(state.upcoming)]
        )

    def taken(self, response: str | None, state: Tracked) -> int:
        """The action that a response is, whether or not the tracker would fill it in rightly; or NONE."""
        parse = self._parses.get(response or "")
        if parse is None or parse.template not in self._numbers:
            return NONE
        moves_on = self._has_thing(parse) and (state.offered is None or self._named(parse) not in (None, state.offered))
        return self._numbers[parse.template] + moves_on * len(self._about)

    def _fill_plain(self, wanted: tuple[str | None, ...]) -> Indices:
        return self._look_up(self._plain, dict(zip(self._entities.shared, wanted, strict=True)))

    def _fill_about(self, name: str | None) -> Indices:
        return self._look_up(self._about, {**self._entities.attributes.get(name or "", {}), NAME: name})

    def _look_up(self, parses: Sequence[Parse], values: Mapping[str, str | None]) -> Indices:
        filled = (Parse(parse.template, tuple(values.get(slot) or "" for slot in parse.slots)) for parse in parses)
        return np.array([self._candidates.get(parse, NONE) for parse in filled], np.int32)

    def _ranked(self, lines: Sequence[str]) -> list[str]:
        facts = [fact for fact in parse_facts(lines) if fact.name in self._entities.attributes]
        rank = {name: as_number(value) or 0 for name, relation, value in facts if relation == self._entities.ranked_by}
        return sorted(dict.fromkeys(fact.name for fact in facts), key=lambda name: -rank.get(name, 0))

    def _has_thing(self, parse: Parse) -> bool:
        return any(slot == NAME or slot in self._entities.private for slot in parse.slots)

    @staticmethod
    def _named(parse: Parse) -> str | None:
        return dict(zip(parse.slots, parse.entities, strict=True)).get(NAME)
