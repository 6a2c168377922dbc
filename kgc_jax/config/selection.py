"""The settings of models that choose the reply from a list, and the variants that all of them have."""

from collections.abc import Callable
from typing import Annotated, Literal

from msgspec import Meta, field

from kgc_jax.config.files import SAMPLES
from kgc_jax.config.schema import AdamConfig, Config, Count, DataConfig, Dropout, Length, Positive, Section, Share, Size

Width = Annotated[int, Meta(ge=1, le=4096)]
Several = Annotated[int, Meta(ge=1, le=256)]


class SelectionDataConfig(DataConfig, kw_only=True):
    name: Literal["dialog_babi"] = "dialog_babi"
    line_length: Length = 32
    train_share: Annotated[float, Meta(gt=0, le=1)] = 1.0


class _Model(Section, kw_only=True, tag_field="name"):
    pass


class EntityNetworkConfig(_Model, kw_only=True, tag="entity_network"):
    """SEntNet, or EntNet if it is not `source_aware`."""

    source_aware: bool
    width: Width
    blocks: Several
    part_of_speech: bool
    dropout: Dropout
    vectors: str = ""
    update_vectors: bool = True


class SEntNetPlusConfig(_Model, kw_only=True, tag="sentnet_plus"):
    width: Width
    blocks: Annotated[int, Meta(ge=0, le=256)]
    dropout: Dropout


class DQMemNNConfig(_Model, kw_only=True, tag="dqmemnn"):
    width: Width
    hops: Several
    positions: Size
    dropout: Dropout


class HHCNConfig(_Model, kw_only=True, tag="hhcn_reconstruction"):
    width: Width
    character_width: Width
    utterance_width: Width
    dialogue_width: Width
    dropout: Dropout


class TfIdfConfig(_Model, tag="tfidf"):
    pass


class Q2AConfig(_Model, tag="q2a"):
    pass


class MleConfig(AdamConfig, kw_only=True):
    epochs: Count = 0
    batch_size: Size = 8
    rate: Share = 1e-3
    fewest_steps: Annotated[int, Meta(ge=1, le=10**5)] = 1


class SelectionConfig(Config, kw_only=True, tag="selection"):
    data: SelectionDataConfig = field(default_factory=SelectionDataConfig)
    model: EntityNetworkConfig | SEntNetPlusConfig | DQMemNNConfig | HHCNConfig | TfIdfConfig | Q2AConfig
    mle: MleConfig = field(default_factory=MleConfig)
    clip_norm: Positive = 40.0
    micro_batch_size: Size = 16
    best_by: Annotated[tuple[Literal["accuracy", "dialogue_accuracy"], ...], Meta(min_length=1)] = ("accuracy",)


Variant = Callable[[SelectionConfig], None]


def _task(name: str) -> Variant:
    def variant(config: SelectionConfig) -> None:
        config.data.conversion = name

    return variant


def _demo(config: SelectionConfig) -> None:
    config.data.path = str(SAMPLES / "hotels")
    config.mle.epochs = 30 if config.mle.epochs else 0


DATA_VARIANTS = {name: _task(name) for name in ("task1", "task2", "task3", "task4", "task5", "dstc2")} | {"demo": _demo}
