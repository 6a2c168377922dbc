"""Talk to a model, in the terminal or through a pipe."""

import argparse
import contextlib
import io
import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from kgc_jax.cli.flags import EVALUATION_OVERRIDES, add_checkpoint, location, path
from kgc_jax.config.generation import GenerationConfig
from kgc_jax.data.escaping import for_terminal
from kgc_jax.errors import UserError

if TYPE_CHECKING:
    from kgc_jax.api import Reply

OVERRIDES = EVALUATION_OVERRIDES


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", type=location, required=True, metavar="DIR", help="or an export's hub name")
    parser.add_argument(
        "--knowledge",
        type=path,
        metavar="PATH",
        help="a text, Markdown or JSONL file, or a folder of them; for response selection, a file of facts",
    )
    add_checkpoint(parser)


def run(flags: argparse.Namespace, overrides: Mapping[str, str]) -> None:
    if flags.knowledge and not flags.knowledge.exists():
        raise UserError(f"{flags.knowledge}: no such file or folder.")
    from kgc_jax.api import load

    model = load(flags.workdir, flags.checkpoint, overrides)
    knowledge, writes = model.read(flags.knowledge), isinstance(model.config, GenerationConfig)
    if writes and not flags.knowledge:
        print("Without --knowledge the model has no sentences to draw on.", file=sys.stderr)
    if sys.stdin.isatty():
        model.reply("", knowledge=knowledge)  # Compile before the first prompt.
        print("/reset starts anew, and /quit or Ctrl-D ends the chat.", file=sys.stderr)
    conversation = model.conversation(knowledge)
    for message in _messages():
        if message == "/quit":
            break
        if message == "/reset":
            conversation = model.conversation(knowledge)
        elif message or not writes:
            _show(conversation.say(message))
            if conversation.has_results:
                _show(conversation.say(""))


def _messages() -> Iterator[str]:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding=sys.stdin.encoding if sys.stdin.isatty() else "utf-8-sig", errors="replace")
    if not sys.stdin.isatty():
        yield from (line.strip() for line in sys.stdin)
        return
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  It gives `input` its editing keys.
    with contextlib.suppress(EOFError):
        while True:
            yield input("> ").strip()


def _show(reply: "Reply") -> None:
    print(for_terminal(reply.response), flush=True)
    if reply.knowledge is not None:
        notes = [str(reply.source or ""), "" if reply.probability is None else f"p = {reply.probability:.2f}"]
        label = ", ".join(filter(None, notes))
        print(for_terminal(f"  [{label}] {reply.knowledge}" if label else f"  {reply.knowledge}"), flush=True)
