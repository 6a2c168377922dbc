"""TMemNet (Dinan et al., 2019) on Wizard of Wikipedia.

python train.py --config=configs/tmemnet.py
python train.py --config=configs/tmemnet.py:bert
python train.py --config=configs/tmemnet.py:bert,small --config.data.path=my_dialogues/
"""

from msgspec.structs import replace

from kgc_jax.config import presets
from kgc_jax.config.generation import GenerationConfig
from kgc_jax.config.generation_models import TMemNetConfig


def get_config() -> GenerationConfig:
    return GenerationConfig(
        data=presets.wizard(context_length=128),
        model=TMemNetConfig(encoder=presets.BERT_BASE, **presets.NARROW_DECODER),
        mle=presets.schedule(epochs=20, batch_size=64, rate=5e-4, warm_up_steps=5000, decay="sqrt", beta2=0.98),
    )


def bert(config: GenerationConfig) -> None:
    """TMemNet+BERT, trained like DukeNet's warm-up."""
    config.model = replace(config.model, pretrained=True, **presets.WIDE_DECODER)
    config.mle = presets.schedule(epochs=10, batch_size=32, rate=2e-5, frozen_epochs=5)


VARIANTS = presets.variants(presets.small, bert)
FIRST = ("bert",)
