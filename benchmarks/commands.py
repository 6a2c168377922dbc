"""Seconds and peak memory of every reader, model, decoding mode and subcommand, at several sizes of the data.

Each job is one `kgc` command, from start to exit. A model trains for one epoch, validates, and tests.
"""

import argparse
import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tabulate import tabulate

from benchmarks.resizing import write_all
from kgc_jax.cli.flags import split_overrides
from kgc_jax.config.files import load_config
from kgc_jax.config.keys import flatten

_READERS = ("dialogues/train.jsonl", "wizard.json", "holle.json", "authors", "selection", "babi")
_SELECTORS = ("tfidf", "q2a", "entnet", "dqmemnn", "hhcn", "sentnet", "sentnet_plus")
_GENERATORS = ("bm25", "cosine", "seq2seq", "transformer", "memnet", "postks", "tmemnet", "postks:bert", "tmemnet:bert")
_DECODING = {"greedy": "top_p=0", "blocked": "block_ngrams=3", "nucleus": "top_p=0.9", "beam": "beam_size=4"}
_ONE_EPOCH = {"mle.epochs": 1, "mle.fewest_steps": 1, "model.bow_epochs": 0}

_ROOT = Path(__file__).parents[1]
_REFERENCE = _ROOT / "tests" / "reference" / "dukenet"

Cost = tuple[float, float]


class Jobs:
    """On the data in one folder. A job that needs a trained model first runs the job that trains it."""

    def __init__(self, folder: Path, settings: dict[str, str]) -> None:
        self._folder, self._settings, self._train = folder, settings, functools.cache(self._train_once)
        self.by_name: dict[str, Callable[[], Cost]] = {}
        for name in _READERS:
            self._add(f"data {name}", f"data {name}")
        for name in (*_SELECTORS, *_GENERATORS, "skt", "dukenet", "dukenet_plus"):
            self.by_name[f"train {name}"] = functools.partial(self._train, name)
        for name, setting in _DECODING.items():
            self._add(f"eval {name}", f"eval --workdir=runs/dukenet --out=out --config.decode.{setting}", "dukenet")
        self._add("eval metrics", "eval --workdir=runs/bm25 --split=train --out=out", "bm25")
        for name, kind in (("bm25", "txt"), ("bm25", "md"), ("bm25", "jsonl"), ("dukenet_plus", "md")):
            self._add(f"chat {name} {kind}", f"chat --workdir=runs/{name} --knowledge=documents.{kind}", name)
        self._add("chat sentnet_plus", "chat --workdir=runs/sentnet_plus", "sentnet_plus")
        self._add("export", "export --workdir=runs/dukenet --out=out", "dukenet")
        weights = f"--weights={_REFERENCE / 'weights.safetensors'}", f"--encoder={_REFERENCE / 'encoder'}"
        self._add("import", shlex.join(["import", *weights, "--workdir=out"]))
        for name, flags in {"compare": "", "report": "--out=out/report.html", "rate draw": "--out=out"}.items():
            self._add(name, f"{name} runs/bm25 runs/cosine {flags}", "bm25", "cosine")
        self.by_name["rate tally"] = self._tally
        study = "study embeddings --variants=task5 --config.data.conversion=default --seeds=1 --out=out"
        self._add("study embeddings", f"{study} {shlex.join(self._flags('sentnet'))}")

    def _add(self, name: str, command: str, *models: str) -> None:
        def job() -> Cost:
            for model in models:
                self._train(model)
            shutil.rmtree(self._folder / "out", ignore_errors=True)
            return self._run(shlex.split(command))

        self.by_name[name] = job

    def _tally(self) -> Cost:
        self.by_name["rate draw"]()
        sheets = list(self._folder.glob("out/sheets/*.csv"))
        for sheet in sheets:
            sheet.write_bytes(sheet.read_bytes().replace(b'"","",""', b"A,B,tie"))
        return self._run(["rate", "tally", "out/key.json", *map(str, sheets)])

    def _train_once(self, name: str) -> Cost:
        choice = name if name in _SELECTORS else f"{name}{',' if ':' in name else ':'}small"
        return self._run(["train", f"--config={choice}", f"--workdir=runs/{name}", *self._flags(choice)])

    def _flags(self, choice: str) -> list[str]:
        known = flatten(load_config(choice))
        wanted = {key: min(value, known.get(key, 0)) for key, value in _ONE_EPOCH.items()} | {"dual.epochs": 0}
        wanted |= {"data.path": "selection" if choice in _SELECTORS else "dialogues", **self._settings}
        return [f"--config.{key}={value}" for key, value in wanted.items() if key in known]

    def _run(self, arguments: Sequence[str]) -> Cost:
        """Nothing is cached when it starts."""
        command = [sys.executable, "-c", "from kgc_jax.cli.main import main; raise SystemExit(main())", *arguments]
        with tempfile.TemporaryDirectory() as cache, (self._folder / "log").open("a") as log:
            environment = os.environ | {"XDG_CACHE_HOME": cache, "PYTHONPATH": str(_ROOT)}
            started = time.perf_counter()
            with (self._folder / "messages.txt").open() as said:
                process = subprocess.Popen(
                    command, cwd=self._folder, env=environment, stdin=said, stdout=log, stderr=log
                )
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"kgc {' '.join(arguments)} failed; see {log.name}.")
        return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    from huggingface_hub.constants import HF_HOME

    parser = argparse.ArgumentParser(description=__doc__, epilog="--config.KEY=VALUE goes to each model that has KEY.")
    parser.add_argument("dialogues", type=Path, help="a folder with train, valid and test splits")
    parser.add_argument("selection", type=Path, help="the same for response selection")
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--scales", type=float, nargs="+", default=[0.1, 10])
    parser.add_argument("--jobs", default="", metavar="REGEX", help="default: all")
    ordinary, settings = split_overrides(sys.argv[1:])
    flags, sizes, rows = parser.parse_args(ordinary), [], []
    os.environ["HF_HOME"] = HF_HOME
    for scale in flags.scales:
        if not (folder := flags.scratch.resolve() / f"times{scale:g}").exists():
            with ProcessPoolExecutor(1) as apart:  # A job's peak memory counts that of the process that starts it.
                apart.submit(write_all, flags.dialogues, flags.selection, scale, folder).result()
        shutil.rmtree(folder / "runs", ignore_errors=True)
        sizes.append(Jobs(folder, settings).by_name)
    for name in filter(re.compile(flags.jobs).search, sizes[0]):
        rows.append([name, *("{:.1f} s, {:.1f} GB".format(*jobs[name]()) for jobs in sizes)])
        print(*rows[-1], sep="\t", file=sys.stderr, flush=True)
    print(tabulate(rows, ["", *(f"{scale:g} times" for scale in flags.scales)], "pipe"))


if __name__ == "__main__":
    main()
