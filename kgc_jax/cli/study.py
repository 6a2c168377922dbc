"""Run an experiment of either paper, skipping finished runs, and write its table."""

import argparse
from collections.abc import Mapping

from kgc_jax import stopping
from kgc_jax.cli.flags import path, positive

OVERRIDES = "--config.KEY=VALUE changes a setting of every run, as in --config.data.path=DIR."

_DUKENET = ("baselines", "ablations", "dual")


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "study", choices=[*_DUKENET, "accuracy", "embeddings", "data"], help="the first three are DukeNet's"
    )
    parser.add_argument(
        "--variants",
        metavar="NAME,...",
        help="for DukeNet's, applied together, as in holle,small; for SEntNet's, one by one, by default task5,dstc2",
    )
    parser.add_argument("--seeds", type=positive, metavar="N", help="default: 1 for DukeNet's and 3 for SEntNet's")
    parser.add_argument(
        "--vectors",
        default="sentence-transformers/all-MiniLM-L6-v2",
        metavar="FILE_OR_ENCODER",
        help="for `embeddings`: a GloVe-format file or an encoder; default: %(default)s",
    )
    parser.add_argument("--out", type=path, default="runs/studies", metavar="DIR", help="default: %(default)s")


def run(flags: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    usual, seeds = ("", 1) if flags.study in _DUKENET else ("task5,dstc2", 3)
    variants = [name.strip() for name in (flags.variants or usual).split(",") if name.strip()]
    with stopping.listening():
        from kgc_jax.experiment.paper_tables import paper_table
        from kgc_jax.experiment.studies import Study

        study = Study(variants, flags.seeds or seeds, overrides, flags.out)
        studies = {
            "accuracy": study.accuracy,
            "data": study.data,
            "embeddings": lambda: study.embeddings(flags.vectors),
        }
        print(paper_table(study, flags.study) if flags.study in _DUKENET else studies[flags.study]())
