"""Fixed-shape arrays for a few turns of a table, shared by training and prediction."""

from collections.abc import Sequence

import numpy as np

from kgc_jax.data.packing import pad_rows, round_up, token_places
from kgc_jax.data.table import NONE, Indices, TurnTable
from kgc_jax.data.tokenizer import Texts
from kgc_jax.layers.ragged import Ragged
from kgc_jax.models.generation.inputs import Targets
from kgc_jax.tasks.generation.encodings import ContextRows


def previous_pools(table: TurnTable, pools: Sequence[Indices], previous: Indices) -> list[Indices]:
    """K' is the pool of the turn before, or the no-knowledge candidate alone where there is none."""
    return [np.array([table.no_knowledge]) if turn == NONE else pools[turn] for turn in previous]


def context_rows(
    table: TurnTable, turns: Indices, before: Sequence[Indices], now: Sequence[Indices], width: int
) -> ContextRows:
    return ContextRows(
        previous_query=table.previous_query_rows[turns],
        previous_response=table.previous_response_rows[turns],
        query=table.query_rows[turns],
        previous_pool=pad_rows((table.sentence_rows[pool] for pool in before), len(turns), width),
        pool=pad_rows((table.sentence_rows[pool] for pool in now), len(turns), width),
    )


def targets(responses: Texts, turns: Indices, size: int, capacity: int, bos: int) -> Targets:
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


def target_capacity(lengths: Indices, turns: int) -> int:
    """Room for the responses of that many turns in about 99 draws of 100, and always for the longest one."""
    usual = turns * lengths.mean() + 2.3 * np.sqrt(turns) * lengths.std()
    return round_up(max(usual, lengths.max()), smallest_step=16, steps_per_doubling=16)
