"""True responses for teacher forcing, in arrays of fixed shape."""

import numpy as np

from kgc_jax.data.packing import round_up, token_places
from kgc_jax.data.table import Indices
from kgc_jax.data.tokenizer import Texts
from kgc_jax.layers.ragged import Ragged
from kgc_jax.models.generation.inputs import Targets


def targets_of(responses: Texts, turns: Indices, size: int, capacity: int, bos: int) -> Targets:
    """The turns' responses end to end in `capacity` tokens, over a grid of `size` turns."""
    ids = responses.ids[turns]
    turn, column = token_places(responses.lengths[turns])
    grid = np.zeros((size, ids.shape[1]), np.int32)
    grid[turn, column] = np.arange(len(turn))

    def padded(values: np.ndarray) -> np.ndarray:
        return np.pad(values.astype(np.int32), (0, capacity - len(values)))

    return Targets(
        inputs=padded(np.where(column == 0, bos, ids[turn, column - 1])),
        outputs=padded(ids[turn, column]),
        mask=np.arange(capacity) < len(turn),
        layout=Ragged(padded(turn), padded(column), grid),
    )


def room_for(sizes: Indices, count: int) -> float:
    """What that many items add up to at most, in about 99 draws of 100."""
    return count * sizes.mean() + 2.3 * np.sqrt(count) * sizes.std()


def target_capacity(lengths: Indices, turns: int) -> int:
    """Room for the responses of that many turns as a rule, and always for the longest one."""
    return round_up(max(room_for(lengths, turns), lengths.max()), smallest_step=16, steps_per_doubling=16)
