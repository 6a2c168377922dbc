"""The form that metrics take."""

from collections.abc import Iterable
from statistics import fmean

Scores = dict[str, float | None]
TurnScores = dict[str, list[float | None]]
"""For each metric, a value from 0 to 1 for each turn, or None where the turn cannot be scored."""


def percent(name: str, values: Iterable[float]) -> Scores:
    """The mean as a percentage, or nothing if there are no values."""
    values = list(values)
    # Where no n-gram matches, NLTK gives about 1e-155 and not 0.
    return {name: round(100 * fmean(values), 10)} if values else {}


def means(by_turn: TurnScores) -> Scores:
    scores: Scores = {}
    for name, values in by_turn.items():
        scores |= percent(name, (value for value in values if value is not None))
    return scores
