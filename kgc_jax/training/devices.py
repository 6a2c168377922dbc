"""All that touches pmap. Whatever lives on the devices has a leading axis with one entry for each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Int

T = TypeVar("T")

_AXIS = "devices"


def count() -> int:
    return jax.local_device_count()


def compute_dtype(name: str) -> DTypeLike:
    if name == "auto":
        name = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    return jnp.dtype(name)


def parallel(function: Callable[..., T], donate: Sequence[int] = ()) -> Callable[..., T]:
    """Compile `function` to run on every device at once."""
    return jax.pmap(function, axis_name=_AXIS, donate_argnums=tuple(donate))


def total(tree: T) -> T:
    """Inside `parallel`: the sum over devices."""
    return jax.lax.psum(tree, _AXIS)


def index() -> Int[Array, ""]:
    """Inside `parallel`: which device this is."""
    return jax.lax.axis_index(_AXIS)


def replicate(tree: T) -> T:
    return _place(jax.tree.map(lambda x: np.broadcast_to(x, (count(), *np.shape(x))), tree))


def unreplicate(tree: T) -> T:
    """One replica, as NumPy arrays. They may share its memory, so drop them before it is donated."""
    return jax.tree.map(lambda x: np.asarray(x.addressable_shards[0].data).reshape(x.shape[1:]), tree)


def shard(trees: Sequence[T]) -> T:
    """Give one tree to each device."""
    return _place(jax.tree.map(lambda *leaves: np.stack(leaves), *trees))


def one_behind(items: Iterable[T]) -> Iterator[T]:
    """Yield each item only after making the next, so the devices have work while the host waits for a result."""
    held: list[T] = []
    for item in items:
        yield from held
        held = [item]
    yield from held


def map_batches(function: Callable[[Any, Any], T], replicated: Any, batches: Iterable[Any]) -> Iterator[T]:
    """Apply a `parallel` function to batches of one shape, a batch a device, and yield the results in order."""

    def rounds() -> Iterator[tuple[T, int]]:
        waiting = iter(batches)
        while group := list(islice(waiting, count())):
            yield function(replicated, shard(group + group[-1:] * (count() - len(group)))), len(group)

    for results, size in one_behind(rounds()):
        fetched = jax.device_get(results)
        yield from (jax.tree.map(itemgetter(device), fetched) for device in range(size))


def _place(tree: T) -> T:
    mesh = jax.sharding.Mesh(jax.local_devices(), (_AXIS,))
    return jax.device_put(tree, jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(_AXIS)))
