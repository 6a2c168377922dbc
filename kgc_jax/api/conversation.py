"""Talking to a model of either family."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kgc_jax.data.dialogue import Passage
from kgc_jax.errors import UserError

Source = str | os.PathLike[str] | Iterable[str | Passage] | None
"""A file or folder; or sentences and passages; or, for a model that chooses from a list, lines of facts."""


@dataclass(frozen=True)
class Reply:
    """What a model does not have is None."""

    response: str
    knowledge: str | None = None
    probability: float | None = None
    tracked: str | None = None
    tracked_probability: float | None = None
    source: Path | None = None  # The file that `knowledge` is from.


class Knowledge(ABC):
    """What a model's replies draw on, read and encoded once. `Model.read` makes it, for that model alone."""

    def __init__(self, owner: Any) -> None:
        self.owner = owner

    @abstractmethod
    def turn(self, earlier: Sequence[Any], message: str, response: str | None) -> Any:
        """The family's record of the turn that follows `earlier`."""

    @abstractmethod
    def reply(self, turns: Sequence[Any]) -> Reply: ...

    def has_results_for(self, response: str) -> bool:
        return False


class Conversation:
    """`history` holds each message so far with its response."""

    def __init__(self, knowledge: Knowledge, history: Iterable[tuple[str, str]] = ()) -> None:
        self._knowledge = knowledge
        self._turns: list[Any] = []
        for message, response in history:
            self._turns.append(self._next(message, response))

    @property
    def history(self) -> list[tuple[str, str]]:
        return [(turn.query, turn.response or "") for turn in self._turns]

    @property
    def has_results(self) -> bool:
        """The last response was an API call, whose results the next turn will see."""
        return bool(self._turns) and self._knowledge.has_results_for(self._turns[-1].response or "")

    def say(self, message: str) -> Reply:
        reply = self._knowledge.reply([*self._turns, self._next(message, None)])
        self._turns.append(self._next(message, reply.response))
        return reply

    def _next(self, message: str, response: str | None) -> Any:
        try:
            return self._knowledge.turn(self._turns, message, response)
        except ValueError as error:
            raise UserError(f"The message is refused: {error}.") from None
