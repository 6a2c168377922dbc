"""The `main_data` layout of Holl-E (Moghe et al., 2018).

The `clean` conversion builds a chat's pool from its documents alone. The `published` one, behind the
DukeNet paper's Table 2, merges the sentences of a turn's span into one candidate, which gives the label away.
"""

import itertools
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import sentencex
from msgspec import Struct

from kgc_jax.data.dialogue import Dialogue, Passage, Reference, Turn, tidy
from kgc_jax.data.json_file import read_json
from kgc_jax.data.readers.spans import bare, best_match, covered, overlap
from kgc_jax.data.text_file import files_named

log = logging.getLogger(__name__)

CONVERSIONS = ("clean", "published")
SPLIT_FILES = {"train": ("train_data",), "valid": ("dev_data",), "test": ("test_data",)}
REFERENCES_FILE = "multi_reference_test.json"

_PLOT, _REVIEW, _NO_SOURCE = 0, 1, 4


class Answers(Struct):
    """The further answers to one test turn. A span such as a year may be stored as a number."""

    responses: list[str]
    spans: list[str | int | float]

    def __post_init__(self) -> None:
        if len(self.responses) != len(self.spans):
            raise ValueError("`responses` and `spans` differ in length")


class Documents(Struct):
    plot: str
    review: str
    comments: list[str]
    fact_table: dict[str, Any]

    def candidates(self) -> list[list[str]]:
        """Plot, review, comments and facts, in the order of their labels."""
        return [_sentences(self.plot), _sentences(self.review), _distinct(self.comments), _distinct(self._facts())]

    def _facts(self) -> list[str]:
        if len(self.fact_table) == 2:  # Such a table holds no facts.
            return []
        facts: list[object] = []
        for key in ("awards", "taglines", "similar_movies"):
            value = self.fact_table.get(key)
            facts += value if isinstance(value, list) else [value]
        return [fact for fact in (*facts, self.fact_table.get("box_office")) if isinstance(fact, str)]


class Chat(Struct):
    chat_id: str
    movie_name: str
    chat: list[str]
    labels: list[Literal[0, 1, 2, 3, 4]]
    spans: list[str | int | float]
    documents: Documents

    def __post_init__(self) -> None:
        if min(len(self.labels), len(self.spans)) < len(self.chat) // 2 * 2:
            raise ValueError("`labels` and `spans` need an entry for each utterance of `chat`")

    def convert(self, position: int, conversion: str, references: Mapping[str, Answers]) -> Dialogue | None:
        sources, published = self.documents.candidates(), conversion == "published"
        shared = self._passages(sources)
        turns, grounded = [], itertools.count()
        for number, index in enumerate(range(1, len(self.chat), 2)):
            label, span, response = self.labels[index], str(self.spans[index]), self.chat[index]
            gold, own_sources = _ground(sources, label, tidy(span), response, merge=published)
            pool = self._passages(own_sources) if published else shared
            # The file's keys count only turns with a source; the published conversion counts every turn.
            if published:
                answers = references.get(f"ts_{position}_{number}")
            else:
                answers = None if label == _NO_SOURCE else references.get(f"{self.chat_id.strip()}_{next(grounded)}")
            turns.append(
                Turn(
                    query=self.chat[index - 1],
                    response=response,
                    gold=gold,
                    knowledge=pool if published else None,
                    references=_references(answers, response, pool) if answers else [],
                )
            )
        if not turns:
            return None
        return Dialogue(id=self.chat_id, topic=self.movie_name, knowledge=[] if published else shared, turns=turns)

    def _passages(self, sources: list[list[str]]) -> list[Passage]:
        return [Passage(title=self.movie_name, sentences=_distinct(texts)) for texts in sources if texts]


def references_for(path: Path) -> dict[str, Answers]:
    """The further answers that lie beside a test file; none for any other file."""
    if not path.name.lower().startswith("test"):
        return {}
    if not (found := files_named(path.parent, [REFERENCES_FILE])):
        log.info("There is no %s beside %s, so each turn has one reference.", REFERENCES_FILE, path)
        return {}
    return read_json(found[0], dict[str, Answers])


def _ground(
    sources: list[list[str]], label: int, span: str, response: str, merge: bool
) -> tuple[list[str] | None, list[list[str]]]:
    """A turn's gold sentences, and the lists of candidates that hold them."""
    if label == _NO_SOURCE:
        return [], sources
    if not sources[label]:
        return None, sources
    texts = list(sources[label])
    run = covered(span, response, texts, prose=label in (_PLOT, _REVIEW))
    if not merge:
        return sorted(_distinct(texts[run]), key=lambda text: -overlap(span, text)), sources
    texts[run] = gold = [" ".join(texts[run])]
    return gold, [*sources[:label], texts, *sources[label + 1 :]]


def _references(answers: Answers, own_response: str, pool: list[Passage]) -> list[Reference]:
    candidates = [text for passage in pool for text in passage.sentences]
    pairs = dict.fromkeys(zip(map(tidy, answers.responses), map(str, answers.spans), strict=True))
    return [
        Reference(response=response, gold=[candidates[best_match(span, response, candidates)]] if candidates else None)
        for response, span in pairs
        if response != tidy(own_response)
    ]


def _sentences(prose: str) -> list[str]:
    return [tidy(text) for text in sentencex.segment("en", tidy(prose)) if len(bare(text).strip()) >= 2]


def _distinct(texts: Iterable[str]) -> list[str]:
    return [text for text in dict.fromkeys(map(tidy, texts)) if text]
