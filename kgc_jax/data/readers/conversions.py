"""Some layouts can be read in more than one way. `data.conversion` picks one."""

from collections.abc import Sequence

from kgc_jax.errors import UserError

DEFAULT = "default"


def choose_conversion(asked: str, offered: Sequence[str], layout: str) -> str:
    """The first that is offered is the default."""
    if asked == DEFAULT:
        return offered[0]
    if asked not in offered:
        raise UserError(f"{layout} has no data.conversion={asked}. Choose from: {', '.join(offered)}.")
    return asked
