"""The two kinds of knowledge: sentences to write from, and facts that answer API calls."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from kgc_jax.api.conversation import Knowledge, Reply, Source
from kgc_jax.data.dialogue import MAX_POOL_SIZE, Passage, Turn
from kgc_jax.data.lookup import KnowledgeBase, is_call
from kgc_jax.data.readers.documents import read_documents
from kgc_jax.data.readers.selection import read_list
from kgc_jax.data.selection import Exchange, SelectionDialogue
from kgc_jax.errors import UserError
from kgc_jax.tasks.generation.responder import Responder

_SILENCE = "<SILENCE>"


class Sentences(Knowledge):
    def __init__(self, owner: object, responder: Responder, source: Source) -> None:
        super().__init__(owner)
        self._files: dict[str | None, Path] = {}
        if isinstance(source, str | os.PathLike):
            documents = read_documents(Path(source).expanduser())
            passages = [passage for own in documents.values() for passage in own]
            self._files = {s: file for file, own in reversed(documents.items()) for p in own for s in p.sentences}
        else:
            items = list(source or ())
            passages = [item for item in items if isinstance(item, Passage)]
            passages.append(Passage(sentences=[item for item in items if not isinstance(item, Passage)]))
        if (count := sum(len(passage.sentences) for passage in passages)) > MAX_POOL_SIZE:
            raise UserError(f"The knowledge has {count:,} sentences; the limit is {MAX_POOL_SIZE:,}.")
        self._responder, self._index = responder, responder.index(passages)

    def turn(self, earlier: Sequence[Turn], message: str, response: str | None) -> Turn:
        return Turn(query=message, response=response)

    def reply(self, turns: Sequence[Turn]) -> Reply:
        prediction = self._responder(turns, self._index)
        return Reply(**msgspec.structs.asdict(prediction), source=self._files.get(prediction.knowledge))


class Facts(Knowledge):
    def __init__(self, owner: Any, source: Source) -> None:
        super().__init__(owner)
        if isinstance(source, str | os.PathLike):
            self._base = KnowledgeBase(read_list(Path(source).expanduser(), prefix="1 "))
            if not self._base:
                raise UserError(f"{source} has no line of the form `name relation value`.")
        else:
            self._base = KnowledgeBase(owner.task.facts if source is None else map(str, source))
        self._silence = _SILENCE if owner.task.knows(_SILENCE) else ""

    def turn(self, earlier: Sequence[Exchange], message: str, response: str | None) -> Exchange:
        call = (earlier[-1].response or "") if earlier else ""
        results = self._base.answer(call) if self.has_results_for(call) else []
        return Exchange(results=results, query=message.strip() or self._silence, response=response)

    def reply(self, turns: Sequence[Exchange]) -> Reply:
        return self.owner.predict([SelectionDialogue(id="", turns=list(turns))])[-1]

    def has_results_for(self, response: str) -> bool:
        return bool(self._base) and is_call(response)
