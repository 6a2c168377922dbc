"""Evaluate a workdir's checkpoint on a split, or on a file of dialogues."""

import argparse
from collections.abc import Mapping

from kgc_jax.cli import cluster
from kgc_jax.cli.flags import location, path
from kgc_jax.cli.tables import print_table
from kgc_jax.config.schema import EVALUATION_KEYS
from kgc_jax.errors import UserError

_KEYS = ", ".join(key + "*" * key.endswith(".") for key in EVALUATION_KEYS)
OVERRIDES = f"--config.KEY=VALUE changes any of {_KEYS}, as in --config.decode.beam_size=4."


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", type=location, required=True, metavar="DIR")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--split", metavar="NAME", help="default: each test split")
    source.add_argument("--data", type=path, metavar="FILE", help="dialogues, with or without labels and responses")
    parser.add_argument("--checkpoint", default="best", metavar="best|last|STEP", help="default: best")
    parser.add_argument("--out", type=location, metavar="DIR", help="default: WORKDIR/eval/SPLIT")
    cluster.add_flags(parser)


def run(flags: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    for key in overrides:
        if not key.startswith(EVALUATION_KEYS):
            raise UserError(f"--config.{key} cannot be set for evaluation; these can: {_KEYS}.")
    reports = cluster.join(flags)
    from kgc_jax.experiment.evaluate import evaluate

    results = evaluate(flags.workdir, flags.split, flags.data, flags.checkpoint, flags.out, overrides)
    if reports:
        print_table(results)
