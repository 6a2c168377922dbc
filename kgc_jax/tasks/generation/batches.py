"""Training batches, cut into micro-batches of few shapes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kgc_jax.config.generation import GenerationConfig
from kgc_jax.data.packing import Packed, cut, fill, fill_bins, pack, pad_rows, plan_strips, round_up, strip_width
from kgc_jax.data.sampling import dialogue_starts, sample_pools, shuffle_turns
from kgc_jax.data.table import NONE, Indices, TurnTable
from kgc_jax.models.generation.generator import Generator
from kgc_jax.models.generation.inputs import Batch, Labels, Memories, Reads, Subset
from kgc_jax.tasks.generation.encodings import Encodings, Rows, look_up, map_rows, rows_in
from kgc_jax.tasks.generation.targets import room_for, target_capacity, targets_of
from kgc_jax.tasks.generation.views import Candidates, view_of
from kgc_jax.training import devices
from kgc_jax.training.phases import Phase
from kgc_jax.training.updates import Params

_SURVEYED_BATCHES = 40


class UnencodedBatch(NamedTuple):
    """For an encoder that trains: a micro-batch's distinct texts, with rows that point at their slots."""

    texts: Packed
    rows: Batch


def training_turns(table: TurnTable, reads: Reads) -> Indices:
    """Those from which the model learns something. A decoder that is given the gold sentence needs the label."""
    labelled = (table.gold != NONE) | ((table.previous != NONE) & (table.tracked_gold != NONE))
    return np.flatnonzero((labelled & reads.labels) | ((table.targets.lengths > 0) & (reads.knowledge != "gold")))


class Epoch:
    """One epoch's draw of pools and batches. Each batch's arrays are built when they are asked for."""

    def __init__(
        self,
        model: Generator,
        params: Params,
        config: GenerationConfig,
        table: TurnTable,
        phase: Phase,
        rng: np.random.Generator,
    ) -> None:
        self._model, self._config, self._table, reads, tuned = model, config, table, model.reads, phase.frozen is False
        self.view = view_of(model, params, config.data, table, sample_pools(table, config.data.train_pool_size, rng))
        turns = shuffle_turns(table, training_turns(table, reads), rng, keep_dialogues=tuned or reads.whole_dialogues)
        self._salt = rng.integers(2**32, dtype=np.uint32)
        self._width = max(map(self.view.width, turns))
        self._strip_width = strip_width(table.texts, config.data.knowledge_length)

        self.batches, usual = cut(turns, phase.batch_size), phase.batch_size
        if reads.whole_dialogues:
            starts = dialogue_starts(table, turns)
            self.batches = np.split(turns, starts[phase.batch_size - 1 :: phase.batch_size])
            usual = int(np.ceil(room_for(np.diff([0, *starts, len(turns)]), phase.batch_size)))

        unusable = (table.gold == NONE) & (reads.knowledge == "gold")
        self._targets = table.targets._replace(lengths=np.where(unusable, 0, table.targets.lengths))
        lengths, share = self._targets.lengths[turns], -(-min(usual, len(turns)) // devices.count())
        self._size = min(share, config.micro_batch_size)
        self._capacity = target_capacity(lengths, self._size)
        if tuned and reads.encoder == "pretrained":
            # The encoder's cost dwarfs the decoder's, so no micro-batch is cut short to save target tokens.
            self._size = min(self._size, config.tuned_micro_batch_size)
            self._capacity = self._size * max(lengths.max(), 1)
        self._keep_dialogues = tuned and self._size < share

    def cached(self, batch: Indices, encodings: Encodings | None) -> list[Batch]:
        """One batch's rounds, from a frozen encoder's cache."""
        rounds = map(devices.own, devices.in_rounds(self._bins(batch), lambda: batch[:0]))
        return [devices.shard([look_up(self._micro_batch(batch, slots), encodings) for slots in own]) for own in rounds]

    def unencoded(self, batch: Indices, strip_counts: Sequence[int]) -> list[UnencodedBatch]:
        """One batch's rounds, with each micro-batch's distinct texts packed in one of `strip_counts` strips."""

        def fitted(slots: Indices) -> list[tuple[list[list[int]], Batch]]:
            plan, part = self._planned(batch, slots)
            if len(plan) <= strip_counts[-1] or len(slots) < 2:
                return [(plan, part)]
            return [own for half in np.array_split(slots, 2) for own in fitted(half)]

        def packed(parts: list[tuple[list[list[int]], Batch]]) -> UnencodedBatch:
            needed = max(len(plan) for plan, _ in parts)
            count = next((count for count in strip_counts if count >= needed), round_up(needed))
            return devices.shard([self._packed(plan, count, part) for plan, part in devices.own(parts)])

        parts = [own for slots in self._bins(batch) for own in fitted(slots)]
        return [packed(own) for own in devices.in_rounds(parts, lambda: self._planned(batch, batch[:0]))]

    def example(self) -> UnencodedBatch:
        """The first turn, on the host."""
        plan, part = self._planned(self.batches[0], np.array([0]))
        return self._packed(plan, max(len(plan), 1), part)

    def strip_counts(self) -> list[int]:
        """A few sizes, each of which this epoch uses. Later epochs make do with them, and so compile nothing.

        A pretrained encoder costs so much that more shapes repay their compilation.
        """
        needed = []
        for batch in self.batches[:_SURVEYED_BATCHES]:
            sizes = [len(self._planned(batch, slots)[0]) for slots in self._bins(batch)]
            needed += [max(*own, 4) for own in devices.in_rounds(sizes, lambda: 0)]
        counts, step = [max(needed)], 1.03 if self._model.reads.encoder == "pretrained" else 1.5
        for count in np.quantile(needed, np.arange(0.9, 0.05, -0.1), method="higher").tolist():
            if count * step <= counts[0]:
                counts.insert(0, count)
        return counts

    def _bins(self, batch: Indices) -> list[Indices]:
        """Turns of one dialogue share most of their texts, so they stay together when that saves encoding."""
        slots = np.arange(len(batch))
        cuts = dialogue_starts(self._table, batch) if self._keep_dialogues else slots[1:]
        return fill_bins(np.split(slots, cuts), self._targets.lengths[batch], self._size, self._capacity)

    def _planned(self, batch: Indices, slots: Indices) -> tuple[list[list[int]], Batch]:
        part = self._micro_batch(batch, slots)
        used = np.concatenate([[NONE], *(own.rows.ravel() for own in rows_in(part))])
        return plan_strips(self._table.texts, np.setdiff1d(used, [NONE]), self._strip_width), part

    def _packed(self, plan: list[list[int]], count: int, part: Batch) -> UnencodedBatch:
        return _pointing_at(*pack(self._table.texts, plan, count, self._strip_width), part)

    def _micro_batch(self, batch: Indices, slots: Indices) -> Batch:
        table, reads, special = self._table, self._model.reads, self._model.special
        assert special is not None
        padded, real = fill(slots, self._size, spare=slots[0] if len(slots) else 0), np.arange(self._size) < len(slots)
        turns, lengths = batch[padded], self._targets.lengths[batch]
        context, before, now = self.view.options(turns, self._width)
        targets = targets_of(self._targets, batch[slots], self._size, self._capacity, special.bos)
        tracks, shifts = table.tracked_gold[batch] != NONE, table.gold[batch] != NONE
        _, dialogue, sizes = np.unique(table.dialogue[batch], return_inverse=True, return_counts=True)
        ended = (self._targets.ids[batch, lengths - 1] == special.eos) & (lengths > 0)

        def subset(known: np.ndarray) -> Subset:
            return Subset(known[padded] & real, known.sum())

        knowledge, length = None, self._config.data.knowledge_length
        if reads.knowledge:
            knowledge = (
                self.view.sentences(now, length) if reads.knowledge == "pool" else Rows(table.gold_rows[turns], length)
            )
        earlier = [[table.no_knowledge] if turn == NONE else table.right[turn] for turn in table.previous[turns]]
        labels = Labels(
            tracked=(before == table.tracked_gold[turns, None]).argmax(axis=-1) * tracks[padded],
            shifted=(now == table.gold[turns, None]).argmax(axis=-1) * shifts[padded],
            has_tracked=subset(tracks),
            has_shifted=subset(shifts),
            has_both=subset(tracks & shifts),
            all_tracked=_among(before, earlier),
            all_shifted=_among(now, [table.right[turn] for turn in turns]),
            response=Rows(table.response_rows[turns]) if reads.response else None,
            has_response=subset(lengths > 0),
            tokens=Subset(targets.mask, lengths.sum()),
            words=Subset(targets.mask & (targets.outputs != special.eos), lengths.sum() - ended.sum()),
            weight=(real / (len(sizes) * sizes[dialogue[padded]])).astype(np.float32),
            salt=self._salt,
            identity=table.identity[turns],
            slot=padded,
        )
        return Batch(context, Memories(self.view.dialogue(turns), knowledge), targets, labels)


def _pointing_at(texts: Packed, slot_rows: Indices, batch: Batch) -> UnencodedBatch:
    order = np.argsort(slot_rows)

    def slots(wanted: Rows) -> Rows:
        found = order[np.searchsorted(slot_rows, wanted.rows, sorter=order).clip(max=len(order) - 1)]
        return wanted.replace(rows=found)

    return UnencodedBatch(texts, map_rows(slots, batch))


def _among(candidates: Candidates, right: Sequence[Sequence[int]]) -> np.ndarray:
    listed = pad_rows(right, len(right), max(map(len, right)))
    return (candidates[..., None] == listed[:, None]).any(axis=-1) & (candidates != NONE)
