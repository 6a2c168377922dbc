"""A Transformer without knowledge, with the sizes and the optimiser of TMemNet, on Wizard of Wikipedia.

python train.py --config=configs/transformer.py
python train.py --config=configs/transformer.py:small --config.data.path=my_dialogues/
"""

from kgc_jax.config import presets
from kgc_jax.config.generation import GenerationConfig
from kgc_jax.config.generation_models import TransformerConfig


def get_config() -> GenerationConfig:
    return GenerationConfig(
        data=presets.wizard(context_length=128),
        model=TransformerConfig(encoder=presets.BERT_BASE, **presets.NARROW_DECODER),
        mle=presets.schedule(epochs=20, batch_size=64, rate=5e-4, warm_up_steps=5000, decay="sqrt", beta2=0.98),
        best_by=("perplexity",),
    )


VARIANTS = presets.variants(presets.small_from_scratch)
