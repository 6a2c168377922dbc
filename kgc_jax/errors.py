"""The one exception that reaches users as a message and not as a traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A fault in a file, a flag or the environment that the user can put right."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name closest to a mistyped one, or else all of them."""
    known = list(known)
    close = difflib.get_close_matches(name, known, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(known)}."


def brief(error: Exception) -> str:
    """Enough of a library's error to stand in a one-line message."""
    return str(error).partition("\n")[0][:200]
