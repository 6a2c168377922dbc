"""What the commands' parsers share."""

import argparse
import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from kgc_jax.config.schema import EVALUATION_KEYS_TEXT
from kgc_jax.errors import UserError

_PREFIX = "--config."

EVALUATION_OVERRIDES = f"--config.KEY=VALUE changes any of {EVALUATION_KEYS_TEXT}, as in --config.decode.beam_size=4."


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See `{self.prog} --help`.")


def add_checkpoint(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--checkpoint", default="best", metavar="best|last|STEP", help="default: best")


def add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=["terminal", "markdown", "latex", "csv"], default="terminal")


def positive(text: str) -> int:
    if not 0 < int(text) <= 10**5:
        raise argparse.ArgumentTypeError("must be from 1 to 100,000")
    return int(text)


def path(text: str) -> Path:
    """Shells leave the tilde of `--flag=~/folder` as it is."""
    return Path(text).expanduser()


def location(text: str) -> str:
    """A folder or a `gs://` URL, which a `Path` would mangle."""
    if "://" in text and not (text.startswith("gs://") and importlib.util.find_spec("gcsfs")):
        raise UserError(f"{text}: a URL must start with gs://, and needs `pip install 'kgc-jax[gcs]'`.")
    return text


def split_overrides(arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The ordinary arguments, and the values of `--config.KEY=VALUE` or `--config.KEY VALUE` by key."""
    ordinary, overrides = [], {}
    rest = iter(arguments)
    for argument in rest:
        if not argument.startswith(_PREFIX):
            ordinary.append(argument)
            continue
        key, equals, value = argument.removeprefix(_PREFIX).partition("=")
        if not equals and (value := next(rest, "--")).startswith("--"):
            raise UserError(f"{argument} needs a value, as in {argument}=VALUE.")
        overrides[key] = value
    return ordinary, overrides
