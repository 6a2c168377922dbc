"""The `kgc` command, which `train.py` and `eval.py` also run."""

import sys
from collections.abc import Sequence

from kgc_jax.cli import data, evaluate, importing, process, train
from kgc_jax.cli.flags import Parser, split_overrides
from kgc_jax.errors import UserError

_COMMANDS = {"train": train, "eval": evaluate, "import": importing, "data": data}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(prog="kgc", description="Knowledge-grounded dialogue in JAX.", allow_abbrev=False)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        about = module.__doc__
        module.add_flags(
            commands.add_parser(name, help=about, description=about, epilog=module.OVERRIDES, allow_abbrev=False)
        )
    try:
        ordinary, overrides = split_overrides(sys.argv[1:] if arguments is None else arguments)
        flags = parser.parse_args(ordinary)
        command = _COMMANDS[flags.command]
        if overrides and not command.OVERRIDES:
            raise UserError(f"kgc {flags.command} takes no --config flags.")
        process.prepare()
        command.run(flags, overrides)
    except (UserError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return 0
