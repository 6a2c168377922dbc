"""The processes of one job. All run the same program, and the first, the leader, does all the writing."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import msgspec
import numpy as np
from jax.experimental import multihost_utils

from kgc_jax.errors import UserError

T = TypeVar("T")


def is_leader() -> bool:
    return jax.process_index() == 0


def gather(tree: T) -> T:
    """Every process's arrays, joined along their first axis, in NumPy."""
    tree = jax.device_get(tree)
    return tree if jax.process_count() == 1 else multihost_utils.process_allgather(tree, tiled=True)


def on_leader(job: Callable[[], Any]) -> Any:
    """Only the leader runs `job`. Every process waits for it, and gets its JSON result or its error."""
    if jax.process_count() == 1:
        return job()
    try:
        outcome = {"result": job() if is_leader() else None}
    except (UserError, OSError) as error:
        outcome = {"error": str(error)}
    message = np.frombuffer(msgspec.json.encode(outcome), np.uint8)
    size = gather(np.array([len(message)]))[0]
    outcome = msgspec.json.decode(gather(np.resize(message, size))[:size].tobytes())
    if "error" in outcome:
        raise UserError(outcome["error"])
    return outcome["result"]
