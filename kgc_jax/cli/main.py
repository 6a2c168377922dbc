"""The `kgc` command, which `train.py` and `eval.py` also run."""

import sys
import traceback
from collections.abc import Sequence

from kgc_jax.cli import chat, cluster, compare, data, evaluate, export, importing, process, rate, report, study, train
from kgc_jax.cli.flags import Parser, split_overrides
from kgc_jax.errors import UserError
from kgc_jax.stopping import REQUEUE, Stopped

_COMMANDS = {
    "train": train,
    "eval": evaluate,
    "chat": chat,
    "data": data,
    "compare": compare,
    "report": report,
    "rate": rate,
    "study": study,
    "export": export,
    "import": importing,
}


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
        return cluster.abandon(2)
    except Stopped as stop:
        print("Stopped. The same command resumes the run.", file=sys.stderr)
        return REQUEUE if stop.together else cluster.abandon(REQUEUE)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return cluster.abandon(130)
    except Exception:
        traceback.print_exc()
        return cluster.abandon(1)
    return 0
