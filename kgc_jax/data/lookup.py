"""Answering a response-selection model's API calls from a knowledge base."""

from collections import defaultdict
from collections.abc import Iterable

from kgc_jax.data.entities import parse_facts
from kgc_jax.data.vocabulary import words_of

_CALL, _NOTHING = "api_call", "api_call no result"


def is_call(response: str) -> bool:
    return words_of(response)[:1] == [_CALL]


class KnowledgeBase:
    def __init__(self, lines: Iterable[str]) -> None:
        """Of the form `name relation value`."""
        self._lines: dict[str, list[str]] = defaultdict(list)
        self._owners: dict[str, set[str]] = defaultdict(set)
        self._relations = set()
        for line in lines:
            for name, relation, value in parse_facts([line]):
                self._lines[name].append(line)
                self._owners[value].add(name)
                self._relations.add(relation)

    def __bool__(self) -> bool:
        return bool(self._lines)

    def answer(self, call: str) -> list[str]:
        """The lines about each thing that has all of the call's values. A relation's name stands for any value."""
        wanted = [self._owners.get(word, set()) for word in words_of(call)[1:] if word not in self._relations]
        found = (lines for name, lines in self._lines.items() if all(name in owners for owners in wanted))
        return [line for lines in found for line in lines] or [_NOTHING]
