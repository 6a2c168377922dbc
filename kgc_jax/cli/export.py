"""Write a workdir for inference alone: safetensors weights, assets and a model card."""

import argparse
from collections.abc import Mapping

from kgc_jax.cli.flags import add_checkpoint, location

OVERRIDES = None


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", type=location, required=True, metavar="DIR")
    parser.add_argument("--out", type=location, required=True, metavar="DIR", help="a new or empty folder")
    add_checkpoint(parser)


def run(flags: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    from kgc_jax.experiment.exporting import export

    export(flags.workdir, flags.out, flags.checkpoint)
    print(f"Exported {flags.workdir} to {flags.out}.")
