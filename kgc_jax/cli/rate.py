"""Make the blind sheets for a human evaluation of two runs, and tally them."""

import argparse
from collections.abc import Mapping

from kgc_jax.cli.flags import add_format, location, path, positive

OVERRIDES = None


def add_flags(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(dest="step", required=True)
    draw = steps.add_parser("draw", help="write a sheet for each rater, and the key", allow_abbrev=False)
    draw.add_argument("workdirs", type=location, nargs=2, metavar="DIR")
    draw.add_argument("--out", type=path, required=True, metavar="DIR", help="a new or empty folder")
    draw.add_argument("--split", metavar="NAME", help="default: the first test split")
    draw.add_argument("--turns", type=positive, default=300, metavar="N", help="default: %(default)s")
    draw.add_argument("--raters", type=positive, default=3, metavar="N", help="default: %(default)s")
    draw.add_argument("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    tally = steps.add_parser("tally", help="count wins, ties and losses", allow_abbrev=False)
    tally.add_argument("key", type=path, metavar="KEY", help="the draw's key.json")
    tally.add_argument("sheets", type=path, nargs="+", metavar="SHEET")
    add_format(tally)


def run(flags: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    from kgc_jax.experiment.rating import draw_sheets, tally

    if flags.step == "tally":
        print(tally(flags.key, flags.sheets, flags.format))
        return
    count = draw_sheets(flags.workdirs, flags.out, flags.split, flags.turns, flags.raters, flags.seed)
    print(f"Drew {count} turns into {flags.out}. Give each rater instructions.txt and one sheet, and keep key.json.")
