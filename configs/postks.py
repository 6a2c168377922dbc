"""PostKS (Lian et al., 2019) on Wizard of Wikipedia.

python train.py --config=configs/postks.py
python train.py --config=configs/postks.py:bert
python train.py --config=configs/postks.py:bert,small --config.data.path=my_dialogues/
"""

from msgspec.structs import replace

from kgc_jax.config import presets
from kgc_jax.config.generation import GenerationConfig
from kgc_jax.config.generation_models import PostKSConfig


def get_config() -> GenerationConfig:
    return GenerationConfig(
        data=presets.wizard(context_length=128),
        model=PostKSConfig(encoder=presets.BERT_BASE, width=256, dropout=0.3, bow_epochs=5),
        mle=presets.schedule(epochs=20, batch_size=64, rate=5e-4),
        best_by=("perplexity",),
    )


def bert(config: GenerationConfig) -> None:
    """PostKS+BERT."""
    config.model = replace(config.model, pretrained=True, bow_epochs=2)
    config.mle = presets.schedule(epochs=10, batch_size=32, rate=2e-5, frozen_epochs=5)


VARIANTS = presets.variants(presets.small, bert)
FIRST = ("bert",)
