"""Time and memory from files to the first tokenised batch, on a stand-in of Wizard of Wikipedia's size and shape.

python benchmarks/full_size.py SCRATCH_FOLDER

The stand-in is random words from the encoder's vocabulary. Each figure is a whole process's, imports and all.
"""

import itertools
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from kgc_jax.cli import process
from kgc_jax.config.files import load_config

DIALOGUES = {
    "train": 18_430,
    "valid_random_split": 981,
    "valid_topic_split": 967,
    "test_random_split": 965,
    "test_topic_split": 968,
}
TRAIN_TURNS, PASSAGES = 83_247, 100_000


def generate(folder: Path, scale: float) -> None:
    from kgc_jax.pretrained.encoder import Encoder

    vocabulary = Encoder.from_pretrained(load_config("dukenet").model.encoder).tokenizer.backend.get_vocab()
    words, rng = sorted(word for word in vocabulary if word.isascii() and word.isalpha()), random.Random(0)

    def text(shortest: int, longest: int) -> str:
        return " ".join(rng.choices(words, k=rng.randint(shortest, longest))).capitalize() + "."

    def passage(number: int) -> dict[str, list[str]]:
        return {f"{rng.choice(words)} {number}": [text(8, 36) for _ in range(rng.randint(2, 8))]}

    def dialogue(turns: int) -> dict[str, Any]:
        ((topic, sentences),) = rng.choice(passages).items()
        said: list[dict[str, Any]] = []
        for _ in range(turns):
            found = rng.sample(passages, 7)
            gold = rng.choice(*rng.choice(found).values())
            if said:  # The two speakers' searches share a passage.
                said[-1]["retrieved_passages"][0] = found[0]
            said.append({"speaker": "0_Apprentice", "text": text(5, 25), "retrieved_passages": found})
            said.append({"speaker": "1_Wizard", "text": text(8, 32), "retrieved_passages": rng.sample(passages, 7)})
            said[-1]["checked_sentence"] = {"partner": gold}
        return {"chosen_topic": topic, "chosen_topic_passage": sentences, "dialog": said}

    passages = [passage(number) for number in range(round(scale * PASSAGES))]
    folder.mkdir(parents=True)
    for name, count in DIALOGUES.items():
        ends = [n * TRAIN_TURNS // DIALOGUES["train"] for n in range(round(scale * count) + 1)]
        dialogues = [dialogue(end - start) for start, end in itertools.pairwise(ends)]
        (folder / f"{name}.json").write_text(json.dumps(dialogues))


def first_batch(folder: Path) -> None:
    import numpy as np

    from kgc_jax.data.prepared import prepare
    from kgc_jax.pretrained.encoder import Encoder
    from kgc_jax.tasks.generation.task import GenerationTask, GenerationTraining

    config = load_config("dukenet")
    config.data.path = str(folder)
    task = GenerationTask(config, Encoder.from_pretrained(config.model.encoder))
    data = prepare(config.data, task.tokenizer)
    training, table = GenerationTraining(task, data.train, data.held_out["valid"]), data.train
    training.epoch(task.phases[1], {}, np.random.default_rng(0))[0]()  # A tuned epoch encodes nothing ahead.

    vector = task.model.bert.hidden_size * 4 / 1e9
    states = table.texts.lengths[np.union1d(table.query_rows, table.gold_rows)].sum()
    print(
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB; {len(table):,} turns, pools of "
        f"{np.mean([len(pool) for pool in table.pools]):.0f}, {len(table.sentences):,} sentences; a frozen encoder "
        f"would keep {len(table.texts.lengths) * vector:.1f} GB of vectors and {states * vector:.1f} GB of states"
    )


def main(scratch: Path) -> None:
    from huggingface_hub.constants import HF_HOME

    for scale in (0.1, 1.0):
        folder = scratch / f"wizard-{scale}"
        if not folder.exists():
            subprocess.run([sys.executable, __file__, "generate", folder, str(scale)], check=True)
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"XDG_CACHE_HOME": cache, "HF_HOME": HF_HOME}
            for origin in ("the files", "the cache"):
                started, command = time.perf_counter(), [sys.executable, __file__, "first_batch", str(folder)]
                result = subprocess.check_output(command, env=environment, text=True)
                print(f"{scale:.0%} from {origin}: {time.perf_counter() - started:.1f} s, {result}", end="")


if __name__ == "__main__":
    process.prepare()
    match sys.argv[1:]:
        case ["generate", folder, scale]:
            generate(Path(folder), float(scale))
        case ["first_batch", folder]:
            first_batch(Path(folder))
        case [scratch]:
            main(Path(scratch))
        case _:
            sys.exit(__doc__)
