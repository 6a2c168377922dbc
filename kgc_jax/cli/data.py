"""Check a data set, print its statistics and a sample, and convert it to our format."""

import argparse
from collections.abc import Mapping

from kgc_jax.cli.flags import path
from kgc_jax.cli.tables import print_table
from kgc_jax.config.files import load_config
from kgc_jax.config.keys import override

OVERRIDES = "--config.KEY=VALUE changes a setting, as in --config.data.conversion=dstc2."

_SAMPLE_TURNS, _SAMPLE_CHARACTERS = 3, 200


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", metavar="PATH", help="a file or folder; default: the config's data")
    parser.add_argument("--out", type=path, metavar="DIR", help="where to write the data in our format")
    parser.add_argument(
        "--config", default="dukenet", metavar="FILE[:VARIANT,...]", help="whose encoder and limits say what is cut"
    )


def run(flags: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    config = override(load_config(flags.config), {**overrides, "data.path": flags.path} if flags.path else overrides)
    from kgc_jax.experiment.inspection import inspect_data

    inspection = inspect_data(config, flags.out)
    print_table(inspection.counts, corner="")
    print(f"Dialogue {inspection.sample.id!r} begins:")
    for number, turn in enumerate(inspection.sample.turns[:_SAMPLE_TURNS]):
        for field in ("results", "query", "gold", "response"):
            if hasattr(turn, field):  # repr keeps a file's control characters away from the terminal.
                print(f"  {number} {field:<9}{repr(getattr(turn, field))[:_SAMPLE_CHARACTERS]}")
    for file in inspection.written:
        print(f"Wrote {file}")
