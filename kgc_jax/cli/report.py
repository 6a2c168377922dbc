"""Write one self-contained page for some runs: curves, the comparison table, and every turn."""

import argparse
from collections.abc import Mapping

from kgc_jax.cli.flags import location, path

OVERRIDES = None


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdirs", type=location, nargs="+", metavar="DIR")
    parser.add_argument("--out", type=path, default="report.html", metavar="FILE", help="default: %(default)s")
    parser.add_argument("--split", metavar="NAME", help="default: each test split")


def run(flags: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    from kgc_jax.experiment.reporting import write_report

    write_report(flags.workdirs, flags.out, flags.split)
    print(f"Wrote {flags.out}")
