"""A data set at another size, in each format that we read."""

import dataclasses
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from kgc_jax.data.dialogue import NO_KNOWLEDGE, Dialogue, sentences_of
from kgc_jax.data.selection import SelectionData, SelectionDialogue, squeeze
from kgc_jax.data.sources import open_path
from kgc_jax.data.writing import write_data


def write_all(dialogues: Path, selection: Path, scale: float, folder: Path) -> None:
    """The formats that are not ours hold the training split alone."""
    grounded, listed = open_path(dialogues).read(), open_path(selection).read()
    assert isinstance(listed, SelectionData) and not isinstance(grounded, SelectionData)
    grounded = {name: list(_resized(own, scale, mark=True)) for name, own in grounded.items()}
    splits = {name: list(_resized(listed.splits[name], scale, mark=False)) for name in ("train", "valid", "test")}
    write_data(grounded, folder / "dialogues")
    write_data(dataclasses.replace(listed, splits=splits), folder / "selection")
    train = grounded["train"]
    files = {
        "wizard.json": [json.dumps([_wizard(dialogue) for dialogue in train])],
        "holle.json": [json.dumps([_holle(dialogue) for dialogue in train])],
        "babi/dialog-babi-task5-full-dialogs-trn.txt": _babi(splits["train"]),
        "babi/dialog-babi-candidates.txt": (f"1 {text}" for text in listed.candidates),
        "messages.txt": [f"tell me of number {number}" for number in range(30)],
        **_authors(train),
        **_documents(train, round(5000 * scale)),
    }
    for name, lines in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def _resized(dialogues: Sequence[Any], scale: float, mark: bool) -> Iterator[Any]:
    """With `mark`, each text of a copy starts with the copy's number, so no cache has seen it."""

    def marked(value: Any, copy: int) -> Any:
        if isinstance(value, dict):
            return {key: marked(own, copy) for key, own in value.items()}
        return [marked(own, copy) for own in value] if isinstance(value, list) else f"{copy} {value}"

    for number in range(max(round(scale * len(dialogues)), 2)):
        copy, dialogue = number // len(dialogues), dialogues[number % len(dialogues)]
        fields = msgspec.to_builtins(dialogue)
        yield msgspec.convert((marked(fields, copy) if mark and copy else fields) | {"id": str(number)}, type(dialogue))


def _wizard(dialogue: Dialogue) -> dict[str, Any]:
    said: list[dict[str, Any]] = []
    for turn in dialogue.turns:
        found = [{str(number): passage.sentences} for number, passage in enumerate(dialogue.pool(turn))]
        checked = {"partner": (turn.gold or [NO_KNOWLEDGE])[0]}
        said.append({"speaker": "0_Apprentice", "text": turn.query, "retrieved_passages": found})
        said.append({"speaker": "1_Wizard", "text": turn.response or "", "checked_sentence": checked})
    return {"chosen_topic": dialogue.id, "chosen_topic_passage": [], "dialog": said}


def _holle(dialogue: Dialogue) -> dict[str, Any]:
    plot = " ".join(sorted(sentences_of(dialogue.pool(dialogue.turns[0]))))
    return {
        "chat_id": dialogue.id,
        "movie_name": dialogue.id,
        "chat": [text for turn in dialogue.turns for text in (turn.query, turn.response or "")],
        "labels": [label for turn in dialogue.turns for label in (4, 0 if turn.gold else 4)],
        "spans": [span for turn in dialogue.turns for span in ("", " ".join(turn.gold or ()))],
        "documents": {"plot": plot, "review": "", "comments": [], "fact_table": {}},
    }


def _authors(dialogues: Iterable[Dialogue]) -> dict[str, list[str]]:
    numbers: dict[str, int] = {}
    tables: dict[str, list[str]] = {name: [] for name in ("query", "pool", "answer", "split")}
    for dialogue in dialogues:
        for number, turn in enumerate(dialogue.turns):
            key, query, response = f"{dialogue.id}_{number}", _cell(turn.query), _cell(turn.response or "")
            pool = [numbers.setdefault(text, len(numbers)) for text in sorted(sentences_of(dialogue.pool(turn)))]
            gold = ";".join(str(numbers[text]) for text in turn.gold or ())
            tables["query"].append(f"{key}\t{query}")
            tables["pool"] += [f"{key} Q0 {own} 0 0 pool" for own in pool]
            tables["answer"].append(f"{'earlier' * bool(number)}\t{key}\t{gold}\t{response}")
            tables["split"].append(f"{key}\ttrain")
    tables["passage"] = [f"{number}\t{_cell(text)}" for text, number in numbers.items()]
    return {f"authors/copy.{name}": lines for name, lines in tables.items()}


def _cell(text: str) -> str:
    return squeeze(text) or "."


def _babi(dialogues: Iterable[SelectionDialogue]) -> Iterator[str]:
    for dialogue in dialogues:
        lines = (line for turn in dialogue.turns for line in (*turn.results, f"{turn.query}\t{turn.response}"))
        yield from (f"{number} {line}" for number, line in enumerate(lines, start=1))


def _documents(dialogues: Iterable[Dialogue], count: int) -> dict[str, list[str]]:
    found = dict.fromkeys(text for d in dialogues for turn in d.turns for p in d.pool(turn) for text in p.sentences)
    sentences = list(itertools.islice(found, count))
    paragraphs = [" ".join(sentences[start : start + 5]) for start in range(0, len(sentences), 5)]
    return {
        "documents.txt": [f"{text}\n" for text in paragraphs],
        "documents.md": [f"# Part {number}\n\n{text}\n" for number, text in enumerate(paragraphs)],
        "documents.jsonl": [json.dumps(text) for text in paragraphs],
    }
