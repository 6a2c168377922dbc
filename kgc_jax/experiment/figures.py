"""Tables and plots of figures that were measured once for each seed."""

from collections.abc import Mapping
from pathlib import Path
from statistics import fmean, stdev

from matplotlib.figure import Figure

Samples = list[float]
Curves = dict[str, dict[int, Samples]]
"""By label, and then by position along the x axis."""


def markdown_table(corner: str, rows: Mapping[str, Mapping[str, Samples]]) -> str:
    """A cell is a mean, with the standard deviation if there are several samples."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    lines = [[corner, *columns], ["---", *["---:"] * len(columns)]]
    lines += [[name, *(_cell(row.get(column, [])) for column in columns)] for name, row in rows.items()]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def plot_curves(path: Path, panels: Mapping[str, Curves], x_label: str, y_label: str) -> None:
    """Panels side by side. A line is the mean, and its band the range."""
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


def _cell(samples: Samples) -> str:
    if len(samples) < 2:
        return f"{samples[0]:.1f}" if samples else ""
    return f"{fmean(samples):.1f} ± {stdev(samples):.1f}"
