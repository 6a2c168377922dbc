"""What a selection model has fixed from its data, as one JSON file."""

from pathlib import Path
from typing import Any

from kgc_jax.data.json_file import read_json, write_json
from kgc_jax.models.selection.q2a import Q2A
from kgc_jax.models.selection.tfidf import TfIdf
from kgc_jax.tasks.selection.delexicalised import TemplateReader
from kgc_jax.tasks.selection.hybrid import HybridReader
from kgc_jax.tasks.selection.lines import LineReader

Assets = LineReader | HybridReader | TemplateReader | Q2A | TfIdf

_FILE = "selection.json"


def write_assets(folder: Path, assets: object) -> None:
    write_json(folder / _FILE, assets)


def read_assets(folder: Path) -> Assets:
    kind: Any = Assets
    return read_json(folder / _FILE, kind)
