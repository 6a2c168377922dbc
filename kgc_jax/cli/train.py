"""Train a config's model, or resume its run, and evaluate the best checkpoint."""

import argparse
from collections.abc import Mapping

from kgc_jax import stopping
from kgc_jax.cli import cluster
from kgc_jax.cli.flags import location
from kgc_jax.cli.tables import print_table
from kgc_jax.config.files import default_workdir, load_config
from kgc_jax.config.keys import override

OVERRIDES = "--config.KEY=VALUE changes any setting, as in --config.data.path=DIR or --config.mle.epochs=3."


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        required=True,
        metavar="FILE[:VARIANT,...]",
        help="a config file or the name of a shipped one, as in configs/dukenet.py:small or dukenet:demo",
    )
    parser.add_argument("--workdir", type=location, metavar="DIR", help="default: runs/NAME[-VARIANTS]")
    cluster.add_flags(parser)


def run(flags: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    config = override(load_config(flags.config), overrides)
    with stopping.listening():
        reports = cluster.join(flags)
        from kgc_jax.experiment.train import train

        results = train(config, flags.workdir or default_workdir(flags.config))
    if reports:
        print_table(results)
