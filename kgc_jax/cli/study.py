"""Run one of SEntNet's experiments, skipping finished runs, and write its table and plot."""

import argparse
from collections.abc import Mapping

from kgc_jax import stopping
from kgc_jax.cli.flags import path
from kgc_jax.errors import UserError

OVERRIDES = "--config.KEY=VALUE changes a setting of every run, as in --config.data.path=DIR."


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", choices=["accuracy", "embeddings", "data"])
    parser.add_argument("--variants", default="task5,dstc2", metavar="NAME,...", help="default: %(default)s")
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--vectors",
        default="sentence-transformers/all-MiniLM-L6-v2",
        metavar="FILE_OR_ENCODER",
        help="for `embeddings`: a GloVe-format file or an encoder; default: %(default)s",
    )
    parser.add_argument("--out", type=path, default="runs/studies", metavar="DIR", help="default: %(default)s")


def run(flags: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    if flags.seeds < 1:
        raise UserError("--seeds must be at least 1.")
    with stopping.listening():
        from kgc_jax.experiment.studies import Study

        study = Study([name.strip() for name in flags.variants.split(",")], flags.seeds, overrides, flags.out)
        studies = {
            "accuracy": study.accuracy,
            "data": study.data,
            "embeddings": lambda: study.embeddings(flags.vectors),
        }
        print(studies[flags.study]())
