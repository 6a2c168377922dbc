"""Seq2Seq, a GRU encoder and decoder without knowledge, on Wizard of Wikipedia.

python train.py --config=configs/seq2seq.py
python train.py --config=configs/seq2seq.py:small --config.data.path=my_dialogues/
"""

from kgc_jax.config import presets
from kgc_jax.config.generation import GenerationConfig
from kgc_jax.config.generation_models import Seq2SeqConfig


def get_config() -> GenerationConfig:
    return GenerationConfig(
        data=presets.wizard(context_length=128),
        model=Seq2SeqConfig(encoder=presets.BERT_BASE, width=256, dropout=0.3),
        mle=presets.schedule(epochs=20, batch_size=64, rate=5e-4),
        best_by=("perplexity",),
    )


VARIANTS = presets.variants(presets.small_from_scratch)
