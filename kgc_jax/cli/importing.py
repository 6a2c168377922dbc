"""Turn one of the DukeNet authors' checkpoints into a workdir."""

import argparse
from collections.abc import Mapping

from kgc_jax.cli.flags import location, path

OVERRIDES = None


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--weights", type=path, required=True, metavar="FILE", help="a .safetensors or .pkl file")
    parser.add_argument(
        "--encoder",
        required=True,
        metavar="NAME_OR_DIR",
        help="bert-base-uncased for the released checkpoints",
    )
    parser.add_argument("--workdir", type=location, required=True, metavar="DIR")


def run(flags: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    from kgc_jax.experiment.importing import import_checkpoint

    import_checkpoint(flags.weights, flags.encoder, flags.workdir)
    print(f"Imported {flags.weights} into {flags.workdir}.")
