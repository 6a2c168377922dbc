"""Training batches, cut into micro-batches of few shapes."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from kgc_jax.config.generation import GenerationConfig
from kgc_jax.data.packing import Packed, fill, fill_bins, pack, plan_strips, round_up
from kgc_jax.data.sampling import training_turns
from kgc_jax.data.table import NONE, Indices, TurnTable
from kgc_jax.models.generation.inputs import Batch, Labels, Subset, Targets
from kgc_jax.tasks.generation import rows
from kgc_jax.tasks.generation.encodings import ContextRows, Encodings, MemoryRows
from kgc_jax.training import devices
from kgc_jax.training.phases import Phase


class RowBatch(NamedTuple):
    """A micro-batch whose texts are still rows."""

    context: ContextRows
    memories: MemoryRows
    targets: Targets
    labels: Labels

    def look_up(self, encodings: Encodings, config: GenerationConfig) -> Batch:
        memories = encodings.memories(self.memories, config.data)
        return Batch(encodings.context(self.context), memories, self.targets, self.labels)


class UnencodedBatch(NamedTuple):
    """For an encoder that trains: a micro-batch's distinct texts, with rows that point at their slots."""

    texts: Packed
    rows: RowBatch


class Batcher:
    """Builds the batches of one epoch from that epoch's training pools."""

    def __init__(
        self, table: TurnTable, pools: Sequence[Indices], phase: Phase, config: GenerationConfig, bos: int
    ) -> None:
        self._table, self._pools, self._config, self._bos = table, pools, config, bos
        self._width = max(map(len, pools))
        # A response is learnt given its gold sentence, so that of an unlabelled turn is left out.
        self._targets = table.targets._replace(lengths=np.where(table.gold == NONE, 0, table.targets.lengths))
        lengths = self._targets.lengths[training_turns(table)]
        share = -(-min(phase.batch_size, len(lengths)) // devices.count())
        self._size = min(share, config.micro_batch_size)
        if phase.frozen:
            self._capacity = rows.target_capacity(lengths, self._size)
        else:
            # The encoder's cost dwarfs the decoder's, so no micro-batch is cut short to save target tokens.
            self._size = min(self._size, config.tuned_micro_batch_size)
            self._capacity = self._size * max(lengths.max(), 1)
        self._keep_dialogues = not phase.frozen and self._size < share

    def cached(self, turns: Indices, encodings: Encodings) -> list[Batch]:
        """One batch's rounds, from a frozen encoder's cache."""
        rounds = map(devices.own, self._rounds(turns))
        return [devices.shard([part.look_up(encodings, self._config) for part in parts]) for parts in rounds]

    def unencoded(self, turns: Indices) -> list[UnencodedBatch]:
        """One batch's rounds, with each micro-batch's distinct texts packed for the encoder."""
        return [devices.shard(self._with_texts(parts)) for parts in self._rounds(turns)]

    def _rounds(self, turns: Indices) -> list[list[RowBatch]]:
        """Turns of one dialogue share most of their texts, so they stay together when that saves encoding."""
        slots = np.arange(len(turns))
        cuts = np.flatnonzero(np.diff(self._table.dialogue[turns])) + 1 if self._keep_dialogues else slots[1:]
        bins = fill_bins(np.split(slots, cuts), self._targets.lengths[turns], self._size, self._capacity)
        bins += [slots[:0]] * (-len(bins) % devices.count())
        parts = [self._micro_batch(turns, own) for own in bins]
        return [parts[start : start + devices.count()] for start in range(0, len(parts), devices.count())]

    def _micro_batch(self, batch: Indices, slots: Indices) -> RowBatch:
        table, padded = self._table, fill(slots, self._size, spare=slots[0] if len(slots) else 0)
        turns = batch[padded]
        before, now = rows.previous_pools(table, self._pools, table.previous[turns]), [self._pools[t] for t in turns]
        tracks, shifts = table.tracked_gold[batch] != NONE, table.gold[batch] != NONE

        def subset(known: np.ndarray) -> Subset:
            return Subset(known[padded] & (np.arange(self._size) < len(slots)), known.sum())

        return RowBatch(
            context=rows.context_rows(table, turns, before, now, self._width),
            memories=MemoryRows(table.query_rows[turns], table.gold_rows[turns]),
            targets=rows.targets(self._targets, batch[slots], self._size, self._capacity, self._bos),
            labels=Labels(
                tracked=_positions(before, table.tracked_gold[turns]),
                shifted=_positions(now, table.gold[turns]),
                has_tracked=subset(tracks),
                has_shifted=subset(shifts),
                has_both=subset(tracks & shifts),
                total_tokens=self._targets.lengths[batch].sum(),
                identity=table.identity[turns],
                slot=padded,
            ),
        )

    def _with_texts(self, parts: Sequence[RowBatch]) -> list[UnencodedBatch]:
        used = (np.concatenate([leaf.ravel() for leaf in (*part.context, *part.memories)]) for part in parts)
        plans = [plan_strips(self._table.texts, np.setdiff1d(texts, [NONE])) for texts in used]
        count = round_up(max(map(len, plans)), smallest_step=4, steps_per_doubling=4)
        own = devices.own(list(zip(plans, parts, strict=True)))
        return [_pointing_at(*pack(self._table.texts, plan, count), part) for plan, part in own]


def _pointing_at(texts: Packed, slot_rows: Indices, batch: RowBatch) -> UnencodedBatch:
    order = np.argsort(slot_rows)

    def slots(wanted: np.ndarray) -> np.ndarray:
        return np.where(wanted == NONE, NONE, order[np.searchsorted(slot_rows, wanted, sorter=order)])

    context, memories = jax.tree.map(slots, (batch.context, batch.memories))
    return UnencodedBatch(texts, batch._replace(context=context, memories=memories))


def _positions(pools: Sequence[Indices], candidates: Indices) -> Indices:
    return np.array([pool.searchsorted(candidate) for pool, candidate in zip(pools, candidates, strict=True)])
