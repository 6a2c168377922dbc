"""The settings of models that choose a sentence and write a reply."""

from typing import Annotated, Literal

from msgspec import Meta, field

from kgc_jax.config.schema import Config, Count, DataConfig, Dropout, Length, Positive, Section, Share, Size, Weight

Criterion = Literal["hit@1", "tracker_hit@1", "f1", "rouge1", "rouge2", "rougeL", "bleu1", "bleu2", "bleu4"]

ALL_EPOCHS = 10**6


class GroundedDataConfig(DataConfig, kw_only=True):
    titles: bool
    query_length: Length
    knowledge_length: Length
    response_length: Length
    train_pool_size: Annotated[int, Meta(ge=2, le=10**6)]


class DukeNetConfig(Section, kw_only=True, tag_field="name", tag="dukenet"):
    encoder: str
    decoder_layers: Size
    decoder_heads: Size
    decoder_feed_forward: Size
    dropout: Dropout
    similarity_start: bool
    tracker: Literal["prior", "posterior", "none"] = "prior"


class WarmUpConfig(Section, kw_only=True):
    epochs: Count
    frozen_epochs: Count
    batch_size: Size
    tuned_batch_size: Size
    encoder_rate: Share
    selector_rate: Share
    decoder_rate: Share


class DualConfig(Section, kw_only=True):
    epochs: Count
    batch_size: Size
    selector_rate: Share
    decoder_rate: Share
    likelihood_weight: Weight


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
    model: DukeNetConfig
    mle: WarmUpConfig
    dual: DualConfig
    decode: DecodeConfig = field(default_factory=DecodeConfig)
    best_by: Annotated[tuple[Criterion, ...], Meta(min_length=1)]
    tuned_micro_batch_size: Size = 5
    remat: bool = False

    def __post_init__(self) -> None:
        if self.model.tracker == "none" and self.dual.epochs:
            raise ValueError("model.tracker=none leaves dual learning nothing to play against; set dual.epochs=0")
