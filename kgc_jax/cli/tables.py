"""Results on stdout."""

from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Table


def print_table(results: Mapping[str, Mapping[str, float | None]], corner: str = "metric") -> None:
    """One row a figure and one column a split."""
    table = Table(corner, box=box.SIMPLE_HEAD)
    for split in results:
        table.add_column(split, justify="right")
    for name in dict.fromkeys(name for scores in results.values() for name in scores):
        table.add_row(name, *(_cell(scores.get(name)) for scores in results.values()))
    Console(markup=False, emoji=False).print(table)


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.2f}"
