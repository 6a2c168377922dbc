"""Checking, describing and converting a data set."""

import logging
from pathlib import Path
from typing import NamedTuple

from kgc_jax.config.generation import GenerationConfig
from kgc_jax.config.schema import Config
from kgc_jax.data.dialogue import Dialogue
from kgc_jax.data.selection import SelectionData, SelectionDialogue
from kgc_jax.data.splits import locate
from kgc_jax.data.statistics import Counts, describe_grounded, describe_selection
from kgc_jax.data.tokenizer import Tokenizer
from kgc_jax.data.writing import write_data
from kgc_jax.errors import UserError

log = logging.getLogger(__name__)


class Inspection(NamedTuple):
    counts: dict[str, Counts]
    sample: Dialogue | SelectionDialogue
    written: list[Path]


def inspect_data(config: Config, out: Path | None = None) -> Inspection:
    source = locate(config.data)
    data = source.read()
    if isinstance(data, SelectionData):
        written = write_data(data, out) if out else []
        return Inspection(describe_selection(data), next(iter(data.splits.values()))[0], written)
    if Path(config.data.path).expanduser().is_file() and list(data) == ["train"]:
        # Training would call a lone file `train`, but a converted test file must not get that name.
        data = {source.files[0].name.partition(".")[0] or "train": data["train"]}
    if not isinstance(config, GenerationConfig):
        raise UserError(f"{config.data.path} has pools of sentences, which this --config's model does not read.")
    written = write_data(data, out) if out else []
    counts = describe_grounded(data, config.data, _tokenizer(config.model.encoder))
    return Inspection(counts, next(iter(data.values()))[0], written)


def _tokenizer(encoder: str) -> Tokenizer | None:
    from kgc_jax.pretrained.encoder import Encoder  # A faulty file is reported without waiting for JAX.

    try:
        return Encoder.from_pretrained(encoder).tokenizer
    except UserError as error:
        log.warning("%s So the texts that will be cut are not counted.", error)
        return None
