"""What the shipped configs of the generation models have in common."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from kgc_jax.config.files import SAMPLES
from kgc_jax.config.generation import ALL_EPOCHS, GenerationConfig, GroundedDataConfig, WarmUpConfig

BERT_BASE, MINILM = "google-bert/bert-base-uncased", "sentence-transformers/all-MiniLM-L6-v2"
WIDE_DECODER: dict[str, Any] = {"decoder_layers": 5, "decoder_heads": 2, "decoder_feed_forward": 768, "dropout": 0.1}
NARROW_DECODER: dict[str, Any] = WIDE_DECODER | {"width": 256, "decoder_feed_forward": 512, "dropout": 0.2}

Variant = Callable[[GenerationConfig], None]


def wizard(**changes: Any) -> GroundedDataConfig:
    """Wizard of Wikipedia, with the lengths of the DukeNet authors' code."""
    lengths: dict[str, Any] = {"query_length": 50, "knowledge_length": 34, "response_length": 61}
    return replace(
        GroundedDataConfig(name="wizard_of_wikipedia", titles=True, train_pool_size=32, **lengths), **changes
    )


def schedule(epochs: int, batch_size: int, rate: float, **changes: Any) -> WarmUpConfig:
    """One batch size and one rate throughout, with nothing frozen."""
    sizes = WarmUpConfig(epochs=epochs, batch_size=batch_size, tuned_batch_size=batch_size)
    return replace(sizes, **dict.fromkeys(("encoder_rate", "selector_rate", "decoder_rate"), rate) | changes)


def shrink(config: GenerationConfig, **sizes: Any) -> None:
    """Use MiniLM, or its vocabulary, and change those of `sizes` that the model has."""
    config.data.titles = False
    own = {name: value for name, value in sizes.items() if hasattr(config.model, name)}
    config.model = replace(config.model, encoder=MINILM, **own)


def small_pretrained(config: GenerationConfig) -> None:
    """For a CPU and a few thousand turns: a frozen sentence encoder and a small decoder."""
    shrink(config, decoder_layers=2, decoder_feed_forward=384, similarity_start=True, bow_epochs=1)
    config.mle = schedule(3, 32, 5e-4, frozen_epochs=ALL_EPOCHS, encoder_rate=2e-5)


def small_from_scratch(config: GenerationConfig) -> None:
    """For a CPU and a few thousand turns: half the width, two layers and a short warm-up."""
    shrink(config, width=128, decoder_layers=2, decoder_feed_forward=256, bow_epochs=1)
    config.mle = schedule(
        4, 32, 3e-3, beta2=config.mle.beta2, decay=config.mle.decay, warm_up_steps=min(config.mle.warm_up_steps, 60)
    )


def small(config: GenerationConfig) -> None:
    """For a model that comes with BERT and without."""
    (small_pretrained if getattr(config.model, "pretrained", False) else small_from_scratch)(config)


def holle(config: GenerationConfig) -> None:
    """Holl-E, a manual download. Add --config.data.conversion=published for the pools of the paper's Table 2."""
    config.data.name = "holl_e"
    config.data.titles = False  # Every sentence of a chat has the same one, the film's name.


def variants(small: Variant, *more: Variant) -> dict[str, Variant]:
    def demo(config: GenerationConfig) -> None:
        """`small` on the model-written sample that ships in the package."""
        small(config)
        config.data.path = str(SAMPLES / "dialogues")
        config.mle.batch_size, config.dual.batch_size = max(config.mle.batch_size // 4, 1), 8
        config.mle.warm_up_steps //= 2
        # A decoder that has seen 222 replies goes round in circles.
        config.decode.block_ngrams = config.decode.block_ngrams or 2

    return {"holle": holle, "small": small, "demo": demo} | {variant.__name__: variant for variant in more}
