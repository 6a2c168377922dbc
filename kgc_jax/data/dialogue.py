"""Dialogues, as our JSON Lines format stores them. Every reader produces these."""

import unicodedata
from collections.abc import Iterable, Mapping, Sized

from msgspec import Struct

NO_KNOWLEDGE = "no_passages_used"
"""The candidate that every pool gains, and that a turn with `gold == []` used."""

MAX_POOL_SIZE = 100_000
MAX_TURNS = 10_000
MAX_CHARACTERS = 1_000_000


class Record(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """Unknown fields are refused: a misspelt `gold` would otherwise drop the labels in silence."""


def composed(text: str) -> str:
    """One spelling for texts that differ only in how accents are stored. Every text passes through here."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"a text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
    return unicodedata.normalize("NFC", text)


def tidy(text: str) -> str:
    """For texts that are matched with each other, where surrounding spaces must not matter either."""
    return composed(text.strip())


def check_turn_count(turns: Sized) -> None:
    if not turns:
        raise ValueError("the dialogue has no turns")
    if len(turns) > MAX_TURNS:
        raise ValueError(f"the dialogue has {len(turns):,} turns; the limit is {MAX_TURNS:,}")


def _tidy_sentences(sentences: Iterable[str]) -> list[str]:
    return [text for text in map(tidy, sentences) if text != NO_KNOWLEDGE]


class Passage(Record, kw_only=True):
    title: str | None = None
    sentences: list[str]

    def __post_init__(self) -> None:
        self.title = tidy(self.title or "") or None
        self.sentences = [text for text in _tidy_sentences(self.sentences) if text]


class Reference(Record, kw_only=True):
    """A correct answer. `gold` is None when it is unlabelled, and `[]` when it uses no knowledge."""

    response: str | None = None
    gold: list[str] | None = None

    def __post_init__(self) -> None:
        self.response = composed(self.response) if self.response and self.response.strip() else None
        if self.gold is not None:
            self.gold = _tidy_sentences(self.gold)

    @property
    def right_choices(self) -> list[str]:
        """The candidates that count as a hit, the training target first; none if unlabelled."""
        return [] if self.gold is None else self.gold or [NO_KNOWLEDGE]


class Turn(Reference, kw_only=True):
    """A user's message and the answer to it, with any further correct answers."""

    query: str
    knowledge: list[Passage] | None = None
    references: list[Reference] = []

    def __post_init__(self) -> None:
        super().__post_init__()
        self.query = composed(self.query)


class Dialogue(Record, kw_only=True):
    id: str
    topic: str | None = None
    knowledge: list[Passage] = []
    turns: list[Turn]

    def __post_init__(self) -> None:
        self.id, self.topic = self.id.strip(), self.topic and composed(self.topic)
        check_turn_count(self.turns)
        shared = sentences_of(self.knowledge)
        for number, turn in enumerate(self.turns):
            pool = shared if turn.knowledge is None else sentences_of(turn.knowledge)
            if len(pool) > MAX_POOL_SIZE:
                raise ValueError(f"turn {number} has {len(pool):,} sentences; the limit is {MAX_POOL_SIZE:,}")
            for answer in (turn, *turn.references):
                for text in answer.gold or ():
                    if text not in pool:
                        raise ValueError(f"turn {number}: the gold sentence {text[:80]!r} is not in its pool")

    def pool(self, turn: Turn) -> list[Passage]:
        return self.knowledge if turn.knowledge is None else turn.knowledge


Splits = Mapping[str, list[Dialogue]]


class Prediction(Struct, omit_defaults=True):
    """A model's answer to one turn. What the model does not have is None."""

    response: str
    knowledge: str | None = None
    probability: float | None = None
    tracked: str | None = None
    tracked_probability: float | None = None


def sentences_of(passages: Iterable[Passage]) -> set[str]:
    return {text for passage in passages for text in passage.sentences}
