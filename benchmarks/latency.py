"""Milliseconds for each reply of a conversation, over generated documents of several sizes.

python benchmarks/latency.py WORKDIR [SENTENCES ...]
"""

import itertools
import random
import statistics
import sys
import time

from kgc_jax.cli import process
from kgc_jax.config.files import SAMPLES
from kgc_jax.data.dialogue import Passage, sentences_of
from kgc_jax.data.readers.dialogues import read_dialogues


def main(workdir: str, *sizes: str) -> None:
    import kgc_jax

    model, rng = kgc_jax.load(workdir), random.Random(0)
    dialogues = read_dialogues(SAMPLES / "dialogues" / "train.jsonl")
    sentences = sorted(sentences_of(passage for dialogue in dialogues for passage in dialogue.knowledge))
    messages = [turn.query for dialogue in dialogues for turn in dialogue.turns][:30]
    messages[20] *= 100
    for size in map(int, sizes or ("1000", "50000")):
        numbered = [f"{rng.choice(sentences)} ({number})" for number in range(size)]
        passages = [Passage(sentences=numbered[start : start + 10]) for start in range(0, size, 10)]
        marks = [time.perf_counter()]
        conversation = model.conversation(passages)
        marks.append(time.perf_counter())
        for message in messages:
            conversation.say(message)
            marks.append(time.perf_counter())
        reading, first, *later = (end - start for start, end in itertools.pairwise(marks))
        print(
            f"{size:,} sentences: read in {reading:.1f} s; first reply {first:.1f} s; "
            f"later ones {1000 * statistics.median(later):.0f} ms at the median and {1000 * max(later):.0f} at most"
        )


if __name__ == "__main__":
    process.prepare()
    main(*sys.argv[1:])
