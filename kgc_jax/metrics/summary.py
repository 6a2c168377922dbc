"""The form that metrics take."""

from collections.abc import Iterable
from statistics import fmean

Scores = dict[str, float | None]


def percent(name: str, values: Iterable[float]) -> Scores:
    """The mean as a percentage, or nothing if there are no values."""
    values = list(values)
    # Where no n-gram matches, NLTK gives about 1e-155 and not 0.
    return {name: round(100 * fmean(values), 10)} if values else {}
