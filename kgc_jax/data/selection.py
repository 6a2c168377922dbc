"""Response selection: dialogues whose replies come from a fixed list."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from kgc_jax.data.dialogue import Record, check_turn_count, tidy

MAX_RESULTS = 100_000


def squeeze(text: str) -> str:
    """Replies are compared as exact text, so all runs of white space become one space."""
    return " ".join(tidy(text).split())


class Exchange(Record, kw_only=True):
    results: list[str] = []  # The lines that the knowledge base has returned since the turn before.
    query: str
    response: str | None = None

    def __post_init__(self) -> None:
        self.results = [text for text in map(squeeze, self.results) if text]
        self.query, self.response = squeeze(self.query), squeeze(self.response or "") or None


class SelectionDialogue(Record, kw_only=True):
    id: str
    turns: list[Exchange]

    def __post_init__(self) -> None:
        self.id = self.id.strip()
        check_turn_count(self.turns)
        if (count := sum(len(turn.results) for turn in self.turns)) > MAX_RESULTS:
            raise ValueError(f"the dialogue has {count:,} result lines; the limit is {MAX_RESULTS:,}")


class Reply(Record):
    """A model's answer to one turn."""

    response: str
    probability: float | None = None


@dataclass(frozen=True)
class SelectionData:
    splits: Mapping[str, list[SelectionDialogue]]
    candidates: list[str]
    facts: list[str]  # The whole knowledge base, as lines of `name relation value`.

    def taught(self, train: Iterable[SelectionDialogue]) -> list[int]:
        """The candidates that are responses in `train`."""
        responses = {turn.response for dialogue in train for turn in dialogue.turns}
        return [number for number, text in enumerate(self.candidates) if text in responses]
