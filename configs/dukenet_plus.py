"""DukeNet+ on Wizard of Wikipedia. Its `small` variant is the model to start from on a few thousand turns.

python train.py --config=configs/dukenet_plus.py
python train.py --config=configs/dukenet_plus.py:small --config.data.path=my_dialogues/
python train.py --config=configs/dukenet_plus.py:demo
"""

from kgc_jax.config import presets
from kgc_jax.config.generation import ALL_EPOCHS, GenerationConfig
from kgc_jax.config.generation_models import DukeNetPlusConfig


def get_config() -> GenerationConfig:
    return GenerationConfig(
        data=presets.wizard(titles=False, passages=True, knowledge_length=64, response_length=64, train_pool_size=128),
        model=DukeNetPlusConfig(
            encoder=presets.BERT_BASE,
            history=15,
            scorer_width=64,
            shortlist=8192,
            copy_bonus=3.0,
            **presets.WIDE_DECODER,
        ),
        mle=presets.schedule(
            epochs=5,
            batch_size=32,
            rate=1e-4,
            frozen_epochs=3,
            encoder_rate=2e-5,
            selector_rate=5e-3,
            decay="linear",
            weight_decay=0.1,
        ),
        clip_norm=5.0,
        best_by=("hit@1", "perplexity"),  # Perplexity reflects the choice too, and varies less than F1 does.
    )


def small(config: GenerationConfig) -> None:
    """For a CPU and a few thousand turns: a frozen sentence encoder and a small decoder."""
    presets.shrink(config, decoder_layers=1, decoder_feed_forward=384, shortlist=2048)
    config.mle.frozen_epochs, config.mle.batch_size, config.mle.decoder_rate = ALL_EPOCHS, 16, 3e-4
    config.decode.block_ngrams = 10


VARIANTS = presets.variants(small)
