"""Print the paper's table for several runs, with spread, intervals and significance."""

import argparse
from collections.abc import Mapping

from kgc_jax.cli.flags import add_format, location

OVERRIDES = None


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdirs", type=location, nargs="+", metavar="DIR")
    parser.add_argument("--split", metavar="NAME", help="default: each test split")
    add_format(parser)


def run(flags: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    from kgc_jax.experiment.comparing import compare, table

    print(table(compare(flags.workdirs, flags.split), flags.format))
