"""What a model reads of a few turns of a table, in arrays of fixed shape. Training and prediction share it.

Nothing here touches a label, or a turn's own response.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from kgc_jax.config.generation import GroundedDataConfig
from kgc_jax.data.knowledge import NEIGHBOURS
from kgc_jax.data.matching import LENGTH_WEIGHT, overlaps
from kgc_jax.data.packing import AnyArray, pad_rows, round_up
from kgc_jax.data.table import NONE, Indices, TurnTable
from kgc_jax.data.tokenizer import Texts
from kgc_jax.layers.heads import Memory
from kgc_jax.layers.scorer import Pool
from kgc_jax.models.generation.generator import Generator
from kgc_jax.models.generation.inputs import Context, Conversation, Joined, Matches, Reads
from kgc_jax.tasks.generation.encodings import Rows
from kgc_jax.training import devices
from kgc_jax.training.updates import Params

Candidates = Int[AnyArray, "batch pool"]


class Options(NamedTuple):
    """A context, and the candidates that a tracked and a chosen position in it stand for."""

    context: Any
    before: Candidates
    now: Candidates


@dataclass(frozen=True, eq=False)
class View:
    """For a model that chooses nothing."""

    _reads: Reads
    _history: int
    _config: GroundedDataConfig
    _table: TurnTable
    _pools: Sequence[Indices]  # The table's, or samples of them.
    _overlaps: Callable[[Texts, np.ndarray, np.ndarray], np.ndarray]

    @property
    def dialogue_rows(self) -> Indices:
        """For each turn, the text that the decoder attends to."""
        return self._table.joined_rows if self._reads.dialogue in ("joined", "joined ids") else self._table.query_rows

    def dialogue(self, turns: Indices) -> Any:
        rows, texts, config = self.dialogue_rows[turns], self._table.texts, self._config
        if self._reads.dialogue == "joined ids":
            length = config.context_length
            return Memory(None, texts.ids[rows, :length], np.arange(length) < texts.lengths[rows, None])
        return Rows(rows, config.context_length if self._reads.dialogue == "joined" else config.query_length)

    def sentences(self, candidates: np.ndarray, length: int = 0) -> Any:
        return Rows(np.where(candidates == NONE, NONE, self._table.sentence_rows[candidates]), length)

    def state_rows(self) -> Indices:
        """The texts whose token states prediction needs before it has chosen."""
        return self.dialogue_rows[: len(self._table) * (self._reads.dialogue in ("query", "joined"))]

    def vector_rows(self) -> Indices:
        """The texts whose vectors `options` looks up."""
        return np.array([], int)

    def width(self, turn: int) -> int:
        """Room enough for the turn's options, whichever sample of the pools was drawn."""
        return 1

    def options(self, turns: Indices, width: int) -> Options:
        none = np.full((len(turns), width), NONE)
        return Options(None, none, none)

    def _pool(self, turn: int) -> Indices:
        return np.array([self._table.no_knowledge]) if turn == NONE else self._pools[turn]

    def _padded(self, turns: Indices, width: int) -> Candidates:
        return pad_rows(map(self._pool, turns), len(turns), width)

    def _with_knowledge(self, *rows: Indices) -> Indices:
        return np.concatenate([np.arange(len(self._table.knowledge.texts.lengths)), *rows])


class JoinedView(View):
    def vector_rows(self) -> Indices:
        return self._with_knowledge(self.state_rows())

    def width(self, turn: int) -> int:
        return len(self._pools[turn])

    def options(self, turns: Indices, width: int) -> Options:
        now, dialogue = self._padded(turns, width), self.dialogue(turns)
        dialogue = Rows(dialogue.rows) if isinstance(dialogue, Rows) else dialogue
        return Options(Joined(dialogue, Pool(self.sentences(now), now != NONE)), now, now)


class LastTurnView(View):
    """K' is the pool of the turn before, or the no-knowledge candidate alone where there is none."""

    def vector_rows(self) -> Indices:
        return self._with_knowledge(self._table.query_rows, *self._table.said(self._table.previous))

    def width(self, turn: int) -> int:
        return max(len(self._pool(self._table.previous[turn])), len(self._pools[turn]))

    def options(self, turns: Indices, width: int) -> Options:
        table = self._table
        before, now = self._padded(table.previous[turns], width), self._padded(turns, width)
        said: list[Any] = [Rows(rows) for rows in (*table.said(table.previous[turns]), table.query_rows[turns])]
        return Options(Context(*said, *(Pool(self.sentences(own), own != NONE) for own in (before, now))), before, now)


class ConversationView(LastTurnView):
    """The options are the sentences of all the latest pools, so a sentence has one place however the pools change."""

    def width(self, turn: int) -> int:
        """The samples of one pool differ only in their gold sentences."""
        window, table = [own for own in self._window(np.array([turn]))[0] if own != NONE], self._table
        sizes = {table.pool_numbers[own]: len(self._pools[own]) for own in window}
        return min(len(_union(table.pools[own] for own in window)), sum(sizes.values()) + len(window) + 1)

    def options(self, turns: Indices, width: int) -> Options:
        window, table = self._window(turns), self._table
        now = pad_rows((_union(map(self._pool, own)) for own in window), len(turns), width)
        in_pool = np.zeros((*window.shape, width), bool)
        for row, (own, options) in enumerate(zip(window, now, strict=True)):
            options = options[options != NONE]
            for step, turn in enumerate(own):
                in_pool[row, step, _places(options, self._members(turn, current=turn == own[-1]))] = True
        queries, responses = table.said(window)
        talk = Conversation(Rows(queries), Rows(responses[:, :-1]), self.sentences(now), in_pool, window != NONE)
        return Options(talk, now, now)

    def _members(self, turn: int, current: bool) -> Indices:
        return self._pool(turn)

    def _window(self, turns: Indices) -> Int[np.ndarray, "batch turns"]:
        window, dialogue = turns[:, None] + np.arange(-self._history, 1), self._table.dialogue
        return np.where((window >= 0) & (dialogue[window.clip(0)] == dialogue[turns, None]), window, NONE)


class MatchesView(ConversationView):
    def options(self, turns: Indices, width: int) -> Options:
        (talk, _, now), table = super().options(turns, width), self._table
        places = np.full((*now.shape, 3 + len(NEIGHBOURS)), NONE, np.int32)
        for row, turn in enumerate(turns if table.knowledge.places else ()):
            number, options = table.pool_numbers[turn], now[row][now[row] != NONE]
            own = table.knowledge.places[number][_places(table.knowledge.pools[number], self._pools[turn])]
            at = options.searchsorted(own[:, 3:]).clip(max=len(options) - 1)
            own[:, 3:] = np.where(options[at] == own[:, 3:], at, NONE)
            places[row, talk.in_pool[row, -1]] = own
        said = np.hstack([talk.queries.rows, talk.responses.rows])
        context = Matches(
            conversation=talk,
            overlaps=self._overlaps(table.texts, talk.sentences.rows, said),
            query_length=table.texts.lengths[table.query_rows[turns]],
            lengths=np.where(now == NONE, 2, table.texts.lengths[talk.sentences.rows]),
            no_knowledge=now == table.no_knowledge,
            passage=places[..., 0],
            position=places[..., 1],
            neighbours=places[..., 3:],
            titles=Pool(Rows(places[..., 2]), places[..., 2] != NONE),
        )
        return Options(context, now, now)

    def _members(self, turn: int, current: bool) -> Indices:
        """An earlier pool counts whole: that a sentence was missing from its sample could give the gold one away."""
        return self._pool(turn) if current or turn == NONE else self._table.pools[turn]


def view_of(
    model: Generator,
    params: Params,
    config: GroundedDataConfig,
    table: TurnTable,
    pools: Sequence[Indices] = (),
    steady: bool = False,
) -> View:
    """Short dialogues get less room for earlier turns, unless the shapes are to stay `steady`."""
    longest = round_up(np.bincount(table.dialogue).max(), smallest_step=6, steps_per_doubling=4)
    history = model.history if steady else min(model.history, longest - 1)
    rarity = np.array(devices.unreplicate(params["rarity"])) if "rarity" in params else None
    match = functools.partial(overlaps, rarity=rarity, b=getattr(model.config, "length_weight", LENGTH_WEIGHT))
    return _VIEWS[model.reads.context](model.reads, history, config, table, pools or table.pools, match)


_VIEWS = {None: View, Joined: JoinedView, Context: LastTurnView, Conversation: ConversationView, Matches: MatchesView}


def _union(pools: Iterable[Indices]) -> Indices:
    first, *others = sorted({id(pool): pool for pool in pools}.values(), key=len, reverse=True)
    others = [pool for pool in others if len(_places(first, pool)) < len(pool)]
    return np.unique(np.concatenate([first, *others])) if others else first


def _places(options: Indices, members: Indices) -> Indices:
    """Where those of `members` stand that the sorted `options` have."""
    at = options.searchsorted(members).clip(max=len(options) - 1)
    return at[options[at] == members]
