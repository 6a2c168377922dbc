"""Settings by dotted key, as flags name them: `mle.epochs`."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import msgspec

from kgc_jax.config.schema import EVALUATION_KEYS, EVALUATION_KEYS_TEXT, Config
from kgc_jax.errors import UserError, suggest

C = TypeVar("C", bound=Config)


def flatten(section: msgspec.Struct, prefix: str = "") -> dict[str, Any]:
    """A section's kind, such as the model's name, is among the keys."""
    kind = section.__struct_config__
    flat: dict[str, Any] = {f"{prefix}{kind.tag_field}": kind.tag} if kind.tag else {}
    for name, value in msgspec.structs.asdict(section).items():
        if isinstance(value, msgspec.Struct):
            flat.update(flatten(value, f"{prefix}{name}."))
        else:
            flat[prefix + name] = value
    return flat


def override(config: C, overrides: Mapping[str, Any]) -> C:
    """A checked copy of `config`. Values may be text, as they are on a command line."""
    current, tree = flatten(config), msgspec.to_builtins(config)
    for key, value in overrides.items():
        if key not in current:
            raise UserError(f"There is no setting {key}. {suggest(key, current)}")
        if key in ("family", "model.name"):
            raise UserError(f"--config.{key} cannot be set; each model has a config of its own.")
        if isinstance(current[key], tuple) and isinstance(value, str):
            value = [item.strip() for item in value.split(",")]
        section, _, name = key.rpartition(".")
        (tree[section] if section else tree)[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    try:
        return msgspec.convert(tree, type(config), strict=False)
    except msgspec.ValidationError as error:
        cause, _, where = str(error).partition(" - at `$.")
        if not where:
            raise UserError(f"{cause}.") from None
        key = where.rstrip("`").partition("[")[0]
        given = f"={overrides[key]}" if key in overrides else ""
        raise UserError(f"--config.{key}{given}: {cause}.") from None


def check_evaluation_keys(overrides: Iterable[str]) -> None:
    for key in overrides:
        if not key.startswith(EVALUATION_KEYS):
            raise UserError(f"--config.{key} cannot be set for evaluation; these can: {EVALUATION_KEYS_TEXT}.")


def for_evaluation(config: C, overrides: Mapping[str, Any]) -> C:
    check_evaluation_keys(overrides)
    return override(config, overrides)


def differences(old: Config, new: Config) -> dict[str, tuple[Any, Any]]:
    before, after = flatten(old), flatten(new)
    return {key: (before[key], after[key]) for key in before if key in after and before[key] != after[key]}
