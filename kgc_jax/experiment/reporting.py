"""One self-contained page for some runs: curves, the comparison table, and every turn."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kgc_jax.data.splits import result_splits
from kgc_jax.data.text_file import write_whole
from kgc_jax.errors import UserError
from kgc_jax.experiment import comparing
from kgc_jax.experiment.results import Records, distinct_workdirs, read_results
from kgc_jax.experiment.workdir import Workdir
from kgc_jax.tasks.task import Dialogues
from kgc_jax.training.logs import read_curves

_PANELS = {
    "training loss": ("mle/loss", "joint/loss"),
    "validation Hit@1, %": ("valid/hit@1",),
    "validation accuracy, %": ("valid/accuracy",),
    "validation F1, %": ("valid/f1",),
    "validation perplexity": ("valid/perplexity",),
}
_MARKERS = {"mle": "o", "mle, frozen": "o", "mle, tuned": "s", "dual, frozen": "^"}


def write_report(folders: Sequence[str], out: Path, split: str | None = None) -> None:
    """A run that has no results yet shows its curves alone."""
    runs = distinct_workdirs(folders)
    for run in runs:
        run.manifest()
    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{out}: the report's name must end in .html.")
    names = [run.path.name for run in runs]
    labels = {
        run: name if names.count(name) == 1 else "/".join(run.path.parts[-2:])
        for run, name in zip(runs, names, strict=True)
    }
    scored = [run for run in runs if split or ((run.path / "eval").exists() and run.split_files())]
    splits = []
    for name in [split] if split else result_splits(scored[0].split_files()) if scored else ():
        dialogues, predictions = read_results(scored, name)
        header, rows = comparing.cells(comparing.compare_split(scored, name, dialogues, predictions))
        talks = list(_dialogues(dialogues, predictions))
        splits.append({"name": name, "header": header, "rows": rows, "dialogues": talks})

    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    page = template.render(
        runs=[labels[run] for run in scored], title=", ".join(labels.values()), curves=_curves(labels), splits=splits
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    write_whole(out, [page.encode(errors="replace")])


def _dialogues(dialogues: Dialogues, predictions: Sequence[Records]) -> Iterator[dict[str, Any]]:
    by_turn = zip(*predictions, strict=True)
    for dialogue in dialogues:
        turns = []
        for turn, answers in zip(dialogue.turns, by_turn, strict=False):
            if hasattr(turn, "gold"):
                field, right = "knowledge", [text for own in (turn, *turn.references) for text in own.right_choices]
            else:
                field, right = "response", [turn.response] if turn.response else []
            judged = [
                own | {"verdict": ("right" if own[field] in right else "wrong") if right and field in own else "none"}
                for own in answers
            ]
            turns.append({"said": turn, "gold": right if field == "knowledge" else [], "answers": judged})
        yield {"id": dialogue.id, "turns": turns}


def _curves(labels: dict[Workdir, str]) -> str | None:
    """A PNG in base 64. Colours tell runs apart, and markers phases."""
    epochs = {run: [line for line in read_curves(run.path) if line["kind"] == "epoch"] for run in labels}
    logged = {key for lines in epochs.values() for line in lines for key in line}
    if not (panels := {title: keys for title, keys in _PANELS.items() if logged.intersection(keys)}):
        return None
    with rc_context({"text.parse_math": False, "font.size": 9}):
        figure = Figure(figsize=(3.2 * len(panels) + 2, 3.1), dpi=144, layout="constrained")
        legend: dict[str, Any] = {}
        for axes, (title, keys) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
            for colour, (run, lines) in enumerate(epochs.items()):
                phases: dict[str, list[tuple[int, float]]] = defaultdict(list)
                for number, line in enumerate(lines, start=1):
                    phase = ", ".join(line[key] for key in ("phase", "encoder") if key in line)
                    phases[phase] += [(number, line[key]) for key in keys if line.get(key) is not None]
                for phase, points in phases.items():
                    style: dict[str, Any] = {"color": f"C{colour}", "marker": _MARKERS[phase], "markersize": 4}
                    drawn = axes.plot([x for x, _ in points], [y for _, y in points], **style)
                    legend.setdefault(f"{labels[run]}: {phase}", drawn[0])
            axes.set(title=title, xlabel="epoch")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.grid(alpha=0.3)
        figure.legend(legend.values(), legend, loc="outside right center", frameon=False)
        figure.savefig(image := io.BytesIO(), format="png")
    return base64.b64encode(image.getvalue()).decode()
