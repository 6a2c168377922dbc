"""Knowledge-grounded dialogue in JAX and Flax. docs/api.md describes these names; each is imported on first use."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kgc_jax.api import Conversation, Knowledge, Model, Passage, Reply, UserError, evaluate, load, train

__all__ = ["Conversation", "Knowledge", "Model", "Passage", "Reply", "UserError", "evaluate", "load", "train"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("kgc_jax.api"), name)


def __dir__() -> list[str]:
    return __all__
