"""All that touches pmap. Whatever lives on the devices has a leading axis with one entry for each
of this process's.
"""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Int

from kgc_jax import stopping
from kgc_jax.data.packing import round_up
from kgc_jax.training import hosts

T = TypeVar("T")

_AXIS = "devices"


def count() -> int:
    """Over all processes."""
    return jax.device_count()


def own(items: Sequence[T]) -> Sequence[T]:
    """Of one item a device, those for this process's devices."""
    size = jax.local_device_count()
    return items[jax.process_index() * size :][:size]


def in_rounds(items: Sequence[T], spare: Callable[[], T]) -> list[list[T]]:
    """One item a device in each round. Spare ones fill the last."""
    filled = [*items, *(spare() for _ in range(-len(items) % count()))]
    return [filled[start : start + count()] for start in range(0, len(filled), count())]


def batch_size(items: int, most: int, steps_per_doubling: int) -> int:
    """For one device: its share of the items, in one of a few sizes, and no more than `most`."""
    return max(min(most, round_up(-(-items // count()), steps_per_doubling=steps_per_doubling)), 1)


def compute_dtype(name: str, large: bool = False) -> DTypeLike:
    """On a CPU, bfloat16 pays only with instructions for it, and only if the products are `large`."""
    if name == "auto":
        name = "bfloat16" if jax.default_backend() != "cpu" or (large and _cpu_has_bfloat16()) else "float32"
    return jnp.dtype(name)


def _cpu_has_bfloat16() -> bool:
    return (features := Path("/proc/cpuinfo")).exists() and b"avx512_bf16" in features.read_bytes()


def parallel(function: Callable[..., T], donate: Sequence[int] = ()) -> Callable[..., T]:
    """Compile `function` to run on every device at once."""
    return jax.pmap(function, axis_name=_AXIS, donate_argnums=tuple(donate))


def total(tree: T) -> T:
    """Inside `parallel`: the sum over devices. For a lone one, XLA would still copy the tree."""
    return jax.lax.psum(tree, _AXIS) if count() > 1 else tree


def index() -> Int[Array, ""]:
    """Inside `parallel`: which device this is."""
    return jax.lax.axis_index(_AXIS)


def replicate(tree: T) -> T:
    return _place(jax.tree.map(lambda x: np.broadcast_to(x, (jax.local_device_count(), *np.shape(x))), tree))


def zeros(shapes: T) -> T:
    """Replicated, with no copy on the host."""
    return replicate(jax.tree.map(lambda x: np.broadcast_to(np.zeros((), x.dtype), x.shape), shapes))


def unreplicate(tree: T) -> T:
    """One replica, as NumPy arrays. They may share its memory, so drop them before it is donated."""
    return jax.tree.map(lambda x: np.asarray(x.addressable_shards[0].data).reshape(x.shape[1:]), tree)


def unreplicate_shapes(tree: T) -> T:
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), tree)


def shard(trees: Sequence[T]) -> T:
    """One tree for each of this process's devices. A lone one is not copied first.

    A CPU has nothing to gain from an early transfer, and `parallel` takes NumPy's arrays sooner than JAX places them.
    """
    stacked = jax.tree.map(lambda *x: np.stack(x) if len(x) > 1 else np.asarray(x[0])[None], *trees)
    return stacked if jax.default_backend() == "cpu" else _place(stacked)


def to_each(tree: T) -> T:
    """The same input for every device, where `replicate` is for what stays on them."""
    return shard([tree] * jax.local_device_count())


def one_behind(items: Iterable[T]) -> Iterator[T]:
    """Yield each item only after making the next, so the devices have work while the host waits for a result."""
    held: list[T] = []
    for item in items:
        yield from held
        held = [item]
    yield from held


def map_batches(
    function: Callable[[Any, Any], T], replicated: Any, build: Callable[[Any], Any], items: Sequence[Any]
) -> Iterator[T]:
    """Apply a `parallel` function to a batch for each item, a batch a device, and yield all results in order.

    The batches must have one shape. Each process builds only its own.
    """

    def started() -> Iterator[T]:
        for group in in_rounds(items, lambda: items[-1]):
            stop_if_asked()
            yield function(replicated, shard([build(item) for item in own(group)]))

    fetched = map(hosts.gather, one_behind(started()))
    results = (jax.tree.map(itemgetter(device), each) for each in fetched for device in range(count()))
    return itertools.islice(results, len(items))


def stop_if_asked() -> None:
    """Raise `Stopped` if any process has had a signal. All must call this at the same points.

    Processes vote through their devices, and read the vote a call later so that none waits for it.
    """
    asked = stopping.asked()
    if jax.process_count() > 1:
        _votes.append(_count_votes(to_each(np.int32(asked))))
        asked = len(_votes) > 1 and bool(unreplicate(_votes.popleft()))
    if asked:
        raise stopping.Stopped(together=True)


_votes: deque[Any] = deque()
_count_votes = parallel(total)


def _place(tree: T) -> T:
    mesh = jax.sharding.Mesh(jax.local_devices(), (_AXIS,))
    return jax.device_put(tree, jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(_AXIS)))
