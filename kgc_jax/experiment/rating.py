"""The DukeNet paper's human evaluation: blind sheets for two runs, and the tally of those that come back."""

import csv
import hashlib
import io
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np

from kgc_jax.data.dialogue import NO_KNOWLEDGE, Dialogue, sentences_of
from kgc_jax.data.escaping import for_sheet
from kgc_jax.data.json_file import read_json, write_json
from kgc_jax.data.splits import result_splits
from kgc_jax.data.text_file import children, write_whole
from kgc_jax.errors import UserError
from kgc_jax.experiment.figures import render
from kgc_jax.experiment.results import distinct_workdirs, read_results
from kgc_jax.metrics.significance import fleiss_kappa

CRITERIA = ("appropriateness", "informativeness", "engagingness")

_POOL, _EARLIER_TURNS = 10, 10
_ANSWERS = {"a": 0, "win": 0, "tie": 1, "b": 2, "lose": 2}
_INSTRUCTIONS = """Each row shows a conversation, some sentences that a reply could draw on, and what two systems,
A and B, chose and replied. In each of the last three columns write A, B or tie.

appropriateness   Whose sentence suits the conversation better?
informativeness   Whose response gives more of the knowledge?
engagingness      Whose response makes you want to go on talking?

Save the sheet as CSV, and leave its first row and first column as they are.
"""


class Item(msgspec.Struct):
    dialogue: str
    turn: int
    swapped: bool  # The second run is side A.


class Key(msgspec.Struct):
    runs: tuple[str, str]
    items: dict[str, Item]


def draw_sheets(folders: Sequence[str], out: Path, split: str | None, turns: int, raters: int, seed: int) -> int:
    """Gives how many turns were drawn. Each rater gets the same ones, in another order."""
    if len(runs := distinct_workdirs(folders)) != 2:
        raise UserError("Give two different runs.")
    if children(out):
        raise UserError(f"{out} is not empty, and may hold ratings; choose another --out.")
    dialogues, predictions = read_results(runs, split or result_splits(runs[0].split_files())[0])
    if not isinstance(dialogues[0], Dialogue):
        raise UserError("Only models that write their replies are rated.")
    places = [(dialogue, number) for dialogue in dialogues for number in range(len(dialogue.turns))]
    # The draw's own mark is in each item's name, so a sheet cannot be tallied under another's key.
    mark = hashlib.sha256(msgspec.json.encode([predictions, turns, seed])).hexdigest()
    rng, rows = random.Random(seed), []
    items: dict[str, Item] = {}
    drawn = rng.sample(range(len(places)), min(turns, len(places)))
    for index, swapped in zip(drawn, rng.sample([n % 2 == 1 for n in range(len(drawn))], len(drawn)), strict=True):
        (dialogue, number), name = places[index], f"item-{mark[:6]}-{len(items) + 1}"
        items[name] = Item(dialogue.id, number, swapped)
        sides = [(own[index].get("knowledge", NO_KNOWLEDGE), own[index]["response"]) for own in predictions]
        chosen = {sentence for sentence, _ in sides}
        others = sorted(sentences_of(dialogue.pool(dialogue.turns[number])) - chosen)
        pool = sorted([*chosen, *rng.sample(others, min(_POOL - len(chosen), len(others)))])
        row = [name, "\n".join(_context(dialogue, number)), "\n".join(pool), *sides[swapped], *sides[not swapped]]
        rows.append([*map(for_sheet, row), *[""] * len(CRITERIA)])

    (out / "sheets").mkdir(parents=True)
    write_json(out / "key.json", Key((str(folders[0]), str(folders[1])), items))
    write_whole(out / "instructions.txt", [_INSTRUCTIONS.encode()])
    header = ["item", "context", "pool", "sentence A", "response A", "sentence B", "response B", *CRITERIA]
    for rater in range(1, raters + 1):
        csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows([header, *rng.sample(rows, len(rows))])
        write_whole(out / "sheets" / f"rater{rater}.csv", [text.getvalue().encode("utf-8-sig")])
    return len(rows)


def tally(key_file: Path, sheets: Sequence[Path], form: str = "terminal") -> str:
    """Percentages of all ratings, for the first run against the second. Empty cells are left out."""
    key = read_json(key_file, Key)
    number = {name: index for index, name in enumerate(key.items)}
    votes = np.zeros((len(CRITERIA), len(number), 3), int)
    for sheet in dict.fromkeys(sheet.resolve() for sheet in sheets):
        for name, criterion, answer in _ratings(sheet, key):
            votes[criterion, number[name], 2 - answer if key.items[name].swapped else answer] += 1
    if not votes.any():
        raise UserError("The sheets hold no ratings yet.")
    rows = []
    for label, own in zip(CRITERIA, votes, strict=True):
        shares, kappa = 100 * own.sum(axis=0) / max(own.sum(), 1), fleiss_kappa(own)
        rows.append([label, *(f"{x:.1f}" for x in shares), str(own.sum()), "" if kappa is None else f"{kappa:.2f}"])
    return render([" against ".join(key.runs), "win", "tie", "lose", "ratings", "kappa"], rows, form)


def _context(dialogue: Dialogue, number: int) -> Iterator[str]:
    for turn in dialogue.turns[max(number - _EARLIER_TURNS, 0) : number]:
        yield from (f"User: {turn.query}", f"System: {turn.response or ''}")
    yield f"User: {dialogue.turns[number].query}"


def _ratings(sheet: Path, key: Key) -> Iterator[tuple[str, int, int]]:
    """The cells that matter are ASCII, so they read the same in whichever code page a spreadsheet has saved."""
    text, seen = sheet.read_text(encoding="utf-8-sig", errors="replace"), set()
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    for delimiter in ",;\t":
        rows = enumerate(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), start=1)
        cells = ((line, [cell.strip().lower() for cell in row]) for line, row in rows)
        if header := next((row for _, row in cells if {"item", *CRITERIA} <= set(row)), None):
            break
    else:
        raise UserError(f"{sheet}: no row names the columns item, {', '.join(CRITERIA)}. Save it as CSV in UTF-8.")
    for line, row in cells:
        name, *answers = (dict(zip(header, row, strict=False)).get(column, "") for column in ("item", *CRITERIA))
        if not any(answers):
            continue
        if name not in key.items or name in seen:
            cause = "is rated twice" if name in seen else "is not in the key; is the sheet from another draw?"
            raise UserError(f"{sheet}:{line}: the item {name[:40]!r} {cause}")
        seen.add(name)
        for criterion, answer in enumerate(answers):
            if answer and answer not in _ANSWERS:
                raise UserError(f"{sheet}:{line}: {CRITERIA[criterion]} is {answer[:40]!r}; write A, B or tie.")
            if answer:
                yield name, criterion, _ANSWERS[answer]
