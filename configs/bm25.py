"""Reply with the sentence that has the best BM25 score for the query. There is nothing to optimise.

python train.py --config=configs/bm25.py
python train.py --config=configs/bm25.py:small --config.data.path=my_dialogues/
"""

from kgc_jax.config import presets
from kgc_jax.config.generation import GenerationConfig
from kgc_jax.config.generation_models import BM25Config


def get_config() -> GenerationConfig:
    return GenerationConfig(
        data=presets.wizard(titles=False, knowledge_length=128),
        model=BM25Config(encoder=presets.BERT_BASE),
    )


VARIANTS = presets.variants(presets.shrink)
