"""A run's data, read and tokenised. A large data set's is cached, so that a job resumes in seconds."""

import contextlib
import hashlib
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import platformdirs

from kgc_jax.config.generation import GroundedDataConfig
from kgc_jax.data.dialogue import Dialogue
from kgc_jax.data.splits import fingerprint, locate, read_splits, set_apart
from kgc_jax.data.table import TurnTable, build_table
from kgc_jax.data.text_file import write_whole
from kgc_jax.data.tokenizer import Tokenizer
from kgc_jax.errors import UserError

log = logging.getLogger(__name__)

SMALLEST_CACHED_BYTES = 20 * 2**20


class Prepared(msgspec.Struct):
    train: TurnTable
    held_out: dict[str, list[Dialogue]]  # The splits for validation and testing.
    fingerprint: str


def prepare(config: GroundedDataConfig, tokenizer: Tokenizer) -> Prepared:
    """The cache has one entry for each place, settings and tokenizer. It holds while no byte has changed,
    in the files or in the code that reads them."""
    files = locate(config).files
    if sum(file.stat().st_size for file in files) < SMALLEST_CACHED_BYTES:
        return _compute(config, tokenizer)
    settings = msgspec.structs.replace(config, path=str(files[0].resolve()))
    name = hashlib.sha256(msgspec.json.encode([settings, tokenizer.special, tokenizer.backend.to_str()])).hexdigest()
    entry = platformdirs.user_cache_path("kgc_jax") / "prepared" / name
    stamp = _digest([*files, *sorted(Path(__file__).parent.rglob("*.py"))])
    with contextlib.suppress(OSError, msgspec.DecodeError), entry.open("rb") as file:
        if file.read(len(stamp)) == stamp:
            return msgspec.msgpack.decode(file.read(), type=Prepared, dec_hook=_to_array)

    log.info("Reading and tokenising the data. Later runs will find it in %s.", entry.parent)
    prepared = _compute(config, tokenizer)
    try:
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(entry, [stamp, msgspec.msgpack.encode(prepared, enc_hook=_from_array)])
    except (OSError, UserError) as error:
        log.warning("Going on without that cache: %s", error)
    return prepared


def _compute(config: GroundedDataConfig, tokenizer: Tokenizer) -> Prepared:
    splits = read_splits(config)
    train, held_out = set_apart(splits, config)
    return Prepared(build_table(train, tokenizer, config), held_out, fingerprint(splits))


def _digest(files: Iterable[Path]) -> bytes:
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.digest()


def _from_array(array: np.ndarray) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _to_array(_: type, stored: Any) -> np.ndarray:
    dtype, shape, data = stored
    return np.frombuffer(data, dtype).reshape(shape)
