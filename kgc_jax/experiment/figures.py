"""Tables and plots of figures that were measured once for each seed."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev

from tabulate import tabulate

from kgc_jax.data.escaping import for_sheet, for_terminal

Samples = list[float]
Curves = dict[str, dict[int, Samples]]
"""By label, and then by position along the x axis."""

_STYLES = {"terminal": "simple", "markdown": "pipe", "latex": "latex_booktabs"}


def markdown_table(corner: str, rows: Mapping[str, Mapping[str, Samples]]) -> str:
    """A cell is a mean, with the standard deviation if there are several samples."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    cells = [[name, *(mean_and_spread(row.get(column, [])) for column in columns)] for name, row in rows.items()]
    return render([corner, *columns], cells, "markdown")


def render(header: Sequence[str], rows: Sequence[Sequence[str]], form: str) -> str:
    """The header and each row start with a name, which stays text whatever it holds."""

    def escaped(name: str) -> str:
        name = for_terminal(name)
        return {"csv": for_sheet(name), "markdown": re.sub(r"([\\|<>*_`\[\]])", r"\\\1", name)}.get(form, name)

    header, *rows = ([escaped(row[0]), *row[1:]] for row in (header, *rows))
    if form == "csv":
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows([header, *rows])
        return text.getvalue().rstrip()
    align = ["left", *["right"] * (len(header) - 1)]
    return tabulate(rows, header, _STYLES[form], disable_numparse=True, colalign=align)


def plot_curves(path: Path, panels: Mapping[str, Curves], x_label: str, y_label: str) -> None:
    """Panels side by side. A line is the mean, and its band the range."""
    from matplotlib.figure import Figure  # Slow to import.

    figure = Figure(figsize=(4.8 * len(panels), 3.6), dpi=110, layout="constrained")
    for axes, (title, curves) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for label, curve in curves.items():
            low, mean, high = ([summary(samples) for samples in curve.values()] for summary in (min, fmean, max))
            axes.plot(list(curve), mean, marker=".", label=label)
            axes.fill_between(list(curve), low, high, alpha=0.2)
        axes.set(title=title, xlabel=x_label, ylabel=y_label)
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right")
    figure.savefig(path)


def mean_and_spread(samples: Samples) -> str:
    if len(samples) < 2:
        return f"{samples[0]:.1f}" if samples else ""
    return f"{fmean(samples):.1f} ± {stdev(samples):.1f}"
