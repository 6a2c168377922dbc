"""Progress bars, on stderr."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Show the time left. A batch job's log gets an update every 30 seconds, and none for quicker work."""
    pause = 0.2 if sys.stderr.isatty() else 30
    return tqdm(items, description, total, leave=False, mininterval=pause, maxinterval=30, delay=pause)
