"""The settings of models that choose a sentence and write a reply."""

from typing import Annotated, Literal

from msgspec import Meta, field

from kgc_jax.config.generation_models import AnyModelConfig, DukeNetConfig
from kgc_jax.config.schema import AdamConfig, Config, Count, DataConfig, Length, Positive, Section, Share, Size, Weight

Criterion = Literal[
    "hit@1", "tracker_hit@1", "f1", "rouge1", "rouge2", "rougeL", "bleu1", "bleu2", "bleu4", "perplexity"
]

ALL_EPOCHS = 10**6


class GroundedDataConfig(DataConfig, kw_only=True):
    titles: bool
    query_length: Length
    knowledge_length: Length
    response_length: Length
    train_pool_size: Annotated[int, Meta(ge=2, le=10**6)]
    context_length: Annotated[int, Meta(ge=0, le=512)] = 0
    passages: bool = False


class WarmUpConfig(AdamConfig, kw_only=True):
    epochs: Count = 0
    frozen_epochs: Count = 0
    batch_size: Size = 32
    tuned_batch_size: Size = 32
    encoder_rate: Share = 0.0
    selector_rate: Share = 0.0
    decoder_rate: Share = 0.0


class DualConfig(Section, kw_only=True):
    epochs: Count = 0
    batch_size: Size = 64
    selector_rate: Share = 1e-5
    decoder_rate: Share = 1e-5
    likelihood_weight: Weight = 0.5


class DecodeConfig(Section, kw_only=True):
    beam_size: Annotated[int, Meta(ge=1, le=64)] = 1
    length_penalty: Annotated[float, Meta(ge=0, le=10)] = 1.0
    top_p: Share = 0.0
    temperature: Positive = 1.0
    block_ngrams: Annotated[int, Meta(ge=0, le=512)] = 0

    def __post_init__(self) -> None:
        if self.top_p and self.beam_size > 1:
            raise ValueError("top_p samples and beam_size searches; set only one of them")
        if self.temperature != 1 and not self.top_p:
            raise ValueError("temperature applies to sampling alone; set top_p too")


class GenerationConfig(Config, kw_only=True, tag="generation"):
    data: GroundedDataConfig
    model: AnyModelConfig
    mle: WarmUpConfig = field(default_factory=WarmUpConfig)
    dual: DualConfig = field(default_factory=DualConfig)
    clip_norm: Positive = 0.4
    decode: DecodeConfig = field(default_factory=DecodeConfig)
    best_by: Annotated[tuple[Criterion, ...], Meta(min_length=1)] = ("hit@1", "f1")
    tuned_micro_batch_size: Size = 5
    remat: bool = False

    def __post_init__(self) -> None:
        if not self.dual.epochs:
            return
        if not isinstance(self.model, DukeNetConfig):
            raise ValueError("only DukeNet has a dual phase; set dual.epochs=0")
        if self.model.tracker == "none":
            raise ValueError("model.tracker=none leaves dual learning nothing to play against; set dual.epochs=0")
