"""Evaluate a workdir's checkpoint on a split, or on a file of dialogues."""

import argparse
from collections.abc import Mapping

from kgc_jax.cli.flags import path
from kgc_jax.cli.tables import print_table
from kgc_jax.config.schema import EVALUATION_KEYS
from kgc_jax.errors import UserError

_KEYS = ", ".join(key + "*" * key.endswith(".") for key in EVALUATION_KEYS)
OVERRIDES = f"--config.KEY=VALUE changes any of {_KEYS}, as in --config.decode.beam_size=4."


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", type=path, required=True, metavar="DIR")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--split", metavar="NAME", help="default: each test split")
    source.add_argument("--data", type=path, metavar="FILE", help="dialogues, with or without labels and responses")
    parser.add_argument("--checkpoint", default="best", metavar="best|last|STEP", help="default: best")
    parser.add_argument("--out", type=path, metavar="DIR", help="default: WORKDIR/eval/SPLIT")


def run(flags: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    for key in overrides:
        if not key.startswith(EVALUATION_KEYS):
            raise UserError(f"--config.{key} cannot be set for evaluation; these can: {_KEYS}.")
    from kgc_jax.experiment.evaluate import evaluate

    print_table(evaluate(flags.workdir, flags.split, flags.data, flags.checkpoint, flags.out, overrides))
