"""The settings that every run has, with their types and ranges. docs/configuration.md describes them for users."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0, le=10**9)]
Size = Annotated[int, Meta(ge=1, le=10**6)]
Length = Annotated[int, Meta(ge=2, le=512)]
Share = Annotated[float, Meta(ge=0, le=1)]
Dropout = Annotated[float, Meta(ge=0, lt=1)]
Weight = Annotated[float, Meta(ge=0, le=10**6)]
Positive = Annotated[float, Meta(gt=0, le=10**6)]


class Section(Struct, forbid_unknown_fields=True):
    """A mutable group of settings."""


class DataConfig(Section, kw_only=True):
    name: Literal["wizard_of_wikipedia", "holl_e", "dialog_babi"]
    path: str = ""
    conversion: str = "default"
    valid_share: Annotated[float, Meta(gt=0, lt=1)] = 0.1


class AdamConfig(Section, kw_only=True):
    warm_up_steps: Count = 0
    decay: Literal["none", "sqrt", "linear"] = "none"
    beta2: Dropout = 0.999
    weight_decay: Weight = 0.0


class Config(Section, kw_only=True, tag_field="family"):
    """Each family of models narrows `data` and `best_by`, and adds its own sections."""

    data: DataConfig
    clip_norm: Positive
    best_by: tuple[str, ...]
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    micro_batch_size: Size = 64
    log_every: Size = 50
    checkpoint_seconds: Weight = 600.0
    profile: bool = False
    init_from: str = ""


HOW_TO_RUN = ("micro_batch_size", "tuned_micro_batch_size", "remat", "log_every", "checkpoint_seconds", "profile")
"""Keys that change memory, speed or logs, and no result."""

EVALUATION_KEYS = ("decode.", "micro_batch_size", "dtype", "seed", "data.path", "data.conversion")
"""Keys, or starts of keys, that a trained model can be evaluated under without becoming another model."""

EVALUATION_KEYS_TEXT = ", ".join(key + "*" * key.endswith(".") for key in EVALUATION_KEYS)
