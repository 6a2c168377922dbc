"""DukeNet (Meng et al., SIGIR 2020): the paper's run on Wizard of Wikipedia.

python train.py --config=configs/dukenet.py
python train.py --config=configs/dukenet.py:small --config.data.path=my_dialogues/
python train.py --config=configs/dukenet.py:demo
"""

from msgspec.structs import replace

from kgc_jax.config import presets
from kgc_jax.config.generation import DualConfig, DukeNetConfig, GenerationConfig, WarmUpConfig


def get_config() -> GenerationConfig:
    return GenerationConfig(
        data=presets.wizard(),
        model=DukeNetConfig(encoder=presets.BERT_BASE, similarity_start=False, **presets.WIDE_DECODER),
        mle=WarmUpConfig(
            epochs=10,
            frozen_epochs=5,
            batch_size=64,
            tuned_batch_size=32,
            encoder_rate=2e-5,  # The authors' code has 2e-5; the paper prints 2e-4.
            selector_rate=2e-5,
            decoder_rate=2e-5,
        ),
        dual=DualConfig(
            epochs=5,
            batch_size=64,
            selector_rate=1e-5,
            decoder_rate=1e-5,
            likelihood_weight=0.5,
        ),
        clip_norm=0.4,
        best_by=("hit@1", "f1"),
    )


def small(config: GenerationConfig) -> None:
    """For a CPU and a few thousand turns: a frozen sentence encoder and a small decoder."""
    presets.small_pretrained(config)
    config.mle.epochs = 6
    config.dual.epochs, config.dual.batch_size = min(config.dual.epochs, 2), 32  # An ablation may have none.
    config.dual.selector_rate, config.dual.decoder_rate = 1e-4, 1e-4


def no_prior(config: GenerationConfig) -> None:
    """Table 4: no prior tracker and no KL term. The posterior tracks at test time."""
    config.model = replace(config.model, tracker="posterior")


def no_dual(config: GenerationConfig) -> None:
    """Table 4: warm-up alone."""
    config.dual.epochs = 0


def no_tracking(config: GenerationConfig) -> None:
    """Table 4: no trackers, and so no dual learning."""
    no_dual(config)
    config.model = replace(config.model, tracker="none")


VARIANTS = presets.variants(small, no_prior, no_dual, no_tracking)
