"""Keeping users' text as text where it is shown."""

import re

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def for_terminal(text: str) -> str:
    """On one line, with control characters and changes of direction spelt out."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def for_sheet(text: str) -> str:
    """A cell that no spreadsheet takes for a formula. Its lines stay."""
    text = "\n".join(map(for_terminal, text.split("\n")))
    return "'" + text if text.lstrip().startswith(tuple("=+-@")) else text
