"""SKT (Kim et al., 2020) on Wizard of Wikipedia. Its batch sizes count dialogues.

python train.py --config=configs/skt.py
python train.py --config=configs/skt.py:small --config.data.path=my_dialogues/
"""

from kgc_jax.config import presets
from kgc_jax.config.generation import GenerationConfig
from kgc_jax.config.generation_models import SKTConfig


def get_config() -> GenerationConfig:
    return GenerationConfig(
        data=presets.wizard(),
        model=SKTConfig(encoder=presets.BERT_BASE, history=4, **presets.WIDE_DECODER),
        mle=presets.schedule(epochs=10, batch_size=2, rate=2e-5),
    )


def small(config: GenerationConfig) -> None:
    presets.small_pretrained(config)
    config.mle.batch_size = config.mle.tuned_batch_size = 8


VARIANTS = presets.variants(small)
