"""Progress bars, on stderr."""

import io
import logging
import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


class _Lines(io.StringIO):
    """Turns a bar's redrawing into whole lines."""

    def write(self, text: str) -> int:
        return sys.stderr.write(text.strip() + "\n") if text.strip() else 0


def track(items: Iterable[T], description: str, total: int) -> Iterable[T]:
    """Show the time left. A batch job's log gets a line every 30 seconds, and none for quicker work."""
    if not logging.getLogger("kgc_jax").isEnabledFor(logging.INFO):
        return items
    stream, pause = (sys.stderr, 0.2) if sys.stderr.isatty() else (_Lines(), 30)
    return tqdm(items, description, total, leave=False, file=stream, mininterval=pause, miniters=1, delay=pause)
