"""Reply with the sentence whose vector is nearest to the query's. There is nothing to optimise.

python train.py --config=configs/cosine.py
python train.py --config=configs/cosine.py:small --config.data.path=my_dialogues/
"""

from kgc_jax.config import presets
from kgc_jax.config.generation import GenerationConfig
from kgc_jax.config.generation_models import CosineConfig


def get_config() -> GenerationConfig:
    return GenerationConfig(
        data=presets.wizard(titles=False, knowledge_length=128),
        model=CosineConfig(encoder=presets.MINILM),
    )


VARIANTS = presets.variants(presets.shrink)
