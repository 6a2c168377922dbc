"""What is drawn anew in each epoch: the order of the turns, and their training pools."""

import numpy as np

from kgc_jax.data.table import NONE, Indices, TurnTable


def shuffle_turns(table: TurnTable, turns: Indices, rng: np.random.Generator, keep_dialogues: bool) -> Indices:
    """The turns in random order, or whole dialogues in random order."""
    if not keep_dialogues:
        return rng.permutation(turns)
    place = rng.permutation(table.dialogue[-1] + 1)
    return turns[np.argsort(place[table.dialogue[turns]], kind="stable")]


def dialogue_starts(table: TurnTable, turns: Indices) -> Indices:
    """The places in `turns`, after the first, at which another dialogue begins."""
    return np.flatnonzero(np.diff(table.dialogue[turns])) + 1


def sample_pools(table: TurnTable, size: int, rng: np.random.Generator) -> list[Indices]:
    """For each turn, its gold sentence and up to `size - 1` others, drawn uniformly.

    The turns of a dialogue take their negatives from the front of one shuffle. Each turn's draw is
    still uniform, but their draws overlap as far as their pools do, which leaves less to encode.
    """
    sampled = []
    place = np.zeros(len(table.sentences))
    starts = np.flatnonzero(table.previous == NONE)
    for turns in np.split(np.arange(len(table)), starts[1:]):
        for turn in turns:
            place[table.pools[turn]] = rng.random(len(table.pools[turn]))
        for turn in turns:
            pool = table.pools[turn]
            if len(pool) > size:
                order = np.where(pool == table.gold[turn], -1.0, place[pool])
                pool = np.sort(pool[np.argpartition(order, size - 1)[:size]])
            sampled.append(pool)
    return sampled
