"""The largest difference between our BERT and transformers' PyTorch BERT. Needs the `torch` extra.

python benchmarks/bert_parity.py google-bert/bert-base-uncased sentence-transformers/all-MiniLM-L6-v2
"""

import sys

import numpy as np
import torch
import transformers

from kgc_jax.config.files import load_config
from kgc_jax.data.splits import read_splits
from kgc_jax.pretrained.encoder import Encoder, pretrained_weights
from kgc_jax.tasks.generation.task import GenerationTask
from kgc_jax.training import devices


def compare(name: str) -> str:
    config = load_config("dukenet:demo")
    config.dtype = "float32"
    task = GenerationTask(config, Encoder.from_pretrained(name))
    table = task.table(read_splits(config.data)["test"])
    params = devices.replicate({"encoder": pretrained_weights(name, task.param_shapes["encoder"])})
    rows = table.sentence_rows
    ours = task.predictor.encoder(params, table.texts, rows, rows).memory(rows, config.data.knowledge_length)

    inputs = transformers.AutoTokenizer.from_pretrained(name)(
        table.sentences, max_length=ours.ids.shape[1], truncation=True, padding="max_length", return_tensors="pt"
    )
    with torch.no_grad():
        states = transformers.AutoModel.from_pretrained(name)(**inputs).last_hidden_state.numpy()
    np.testing.assert_array_equal(ours.mask, inputs["attention_mask"])
    np.testing.assert_array_equal(ours.ids[ours.mask], inputs["input_ids"].numpy()[ours.mask])
    difference = np.abs(ours.states - states)[ours.mask].max()
    return f"{name}: the same ids for {len(rows)} sentences; token states differ by at most {difference:.1e}"


if __name__ == "__main__":
    print(*map(compare, sys.argv[1:]), sep="\n")
