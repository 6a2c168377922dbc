"""DukeNet (Meng et al., SIGIR 2020): the paper's run on Wizard of Wikipedia.

python train.py --config=configs/dukenet.py
python train.py --config=configs/dukenet.py:small --config.data.path=my_dialogues/
python train.py --config=configs/dukenet.py:demo
"""

from kgc_jax.config.files import SAMPLES
from kgc_jax.config.generation import (
    ALL_EPOCHS,
    DualConfig,
    DukeNetConfig,
    GenerationConfig,
    GroundedDataConfig,
    WarmUpConfig,
)


def get_config() -> GenerationConfig:
    return GenerationConfig(
        data=GroundedDataConfig(
            name="wizard_of_wikipedia",
            titles=True,
            query_length=50,
            knowledge_length=34,
            response_length=61,
            train_pool_size=32,
        ),
        model=DukeNetConfig(
            encoder="google-bert/bert-base-uncased",
            decoder_layers=5,
            decoder_heads=2,
            decoder_feed_forward=768,
            dropout=0.1,
            similarity_start=False,
        ),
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


def holle(config: GenerationConfig) -> None:
    """Holl-E, a manual download. Add --config.data.conversion=published for the pools of the paper's Table 2."""
    config.data.name = "holl_e"
    config.data.titles = False  # Every sentence of a chat has the same one, the film's name.


def small(config: GenerationConfig) -> None:
    """For a CPU and a few thousand turns: a frozen sentence encoder and a small decoder."""
    config.data.titles = False
    config.model.encoder = "sentence-transformers/all-MiniLM-L6-v2"
    config.model.decoder_layers = 2
    config.model.decoder_feed_forward = 384
    config.model.similarity_start = True
    config.mle.epochs, config.mle.frozen_epochs, config.mle.batch_size = 6, ALL_EPOCHS, 32
    config.mle.selector_rate, config.mle.decoder_rate = 5e-4, 5e-4
    config.dual.epochs, config.dual.batch_size = min(config.dual.epochs, 2), 32  # An ablation may have none.
    config.dual.selector_rate, config.dual.decoder_rate = 1e-4, 1e-4


def demo(config: GenerationConfig) -> None:
    """`small` on the model-written sample that ships in the package."""
    small(config)
    config.data.path = str(SAMPLES / "dialogues")
    config.mle.batch_size = config.dual.batch_size = 8
    config.decode.block_ngrams = 2  # A decoder that has seen 222 replies goes round in circles.


def no_prior(config: GenerationConfig) -> None:
    """Table 4: no prior tracker and no KL term. The posterior tracks at test time."""
    config.model.tracker = "posterior"


def no_dual(config: GenerationConfig) -> None:
    """Table 4: warm-up alone."""
    config.dual.epochs = 0


def no_tracking(config: GenerationConfig) -> None:
    """Table 4: no trackers, and so no dual learning."""
    no_dual(config)
    config.model.tracker = "none"


VARIANTS = {variant.__name__: variant for variant in (holle, small, demo, no_prior, no_dual, no_tracking)}
