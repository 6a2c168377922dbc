"""Every setting, with its type and range. docs/configuration.md describes them for users."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

Count = Annotated[int, Meta(ge=0, le=10**9)]
Size = Annotated[int, Meta(ge=1, le=10**6)]
Length = Annotated[int, Meta(ge=2, le=512)]
Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=10**6)]
Positive = Annotated[float, Meta(gt=0, le=10**6)]
Criterion = Literal["hit@1", "tracker_hit@1", "f1", "rouge1", "rouge2", "rougeL", "bleu1", "bleu2", "bleu4"]

ALL_EPOCHS = 10**6


class Section(Struct, forbid_unknown_fields=True):
    """A mutable group of settings."""


class DataConfig(Section, kw_only=True):
    name: Literal["wizard_of_wikipedia", "holl_e", "dialog_babi"]
    path: str = ""
    conversion: str = "default"
    titles: bool
    query_length: Length
    knowledge_length: Length
    response_length: Length
    train_pool_size: Annotated[int, Meta(ge=2, le=10**6)]
    valid_share: Annotated[float, Meta(gt=0, lt=1)] = 0.1


class ModelConfig(Section, kw_only=True):
    name: Literal["dukenet"] = "dukenet"
    encoder: str
    decoder_layers: Size
    decoder_heads: Size
    decoder_feed_forward: Size
    dropout: Annotated[float, Meta(ge=0, lt=1)]
    similarity_start: bool


class MleConfig(Section, kw_only=True):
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


class Config(Section, kw_only=True):
    data: DataConfig
    model: ModelConfig
    mle: MleConfig
    dual: DualConfig
    decode: DecodeConfig = field(default_factory=DecodeConfig)
    clip_norm: Positive
    best_by: Annotated[tuple[Criterion, ...], Meta(min_length=1)]
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    micro_batch_size: Size = 64
    tuned_micro_batch_size: Size = 5
    remat: bool = False
    log_every: Size = 50


HOW_TO_RUN = ("micro_batch_size", "tuned_micro_batch_size", "remat", "log_every")
"""Keys that change memory, speed or logs, and no result."""

EVALUATION_KEYS = ("decode.", "micro_batch_size", "dtype", "seed", "data.path", "data.conversion")
"""Keys, or starts of keys, that a trained model can be evaluated under without becoming another model."""
