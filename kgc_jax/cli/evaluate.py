"""Evaluate a workdir's checkpoint on a split, or on a file of dialogues."""

import argparse
from collections.abc import Mapping

from kgc_jax.cli import cluster
from kgc_jax.cli.flags import EVALUATION_OVERRIDES, add_checkpoint, location, path
from kgc_jax.cli.tables import print_table
from kgc_jax.config.keys import check_evaluation_keys

OVERRIDES = EVALUATION_OVERRIDES


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", type=location, required=True, metavar="DIR")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--split", metavar="NAME", help="default: each test split")
    source.add_argument("--data", type=path, metavar="FILE", help="dialogues, with or without labels and responses")
    add_checkpoint(parser)
    parser.add_argument("--out", type=location, metavar="DIR", help="default: WORKDIR/eval/SPLIT")
    cluster.add_flags(parser)


def run(flags: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    check_evaluation_keys(overrides)
    reports = cluster.join(flags)
    from kgc_jax.experiment.evaluate import evaluate

    results = evaluate(flags.workdir, flags.split, flags.data, flags.checkpoint, flags.out, overrides)
    if reports:
        print_table(results)
