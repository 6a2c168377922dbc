"""What holds for every layout."""

import gzip
import tempfile
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgc_jax.data.sources import open_path
from kgc_jax.data.writing import write_data
from kgc_jax.errors import UserError
from tests.data.layouts import LAYOUTS, read, write

pytestmark = pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)

SAVED = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "stray spaces": lambda text: " " + text.replace("\n", "  \n "),
    "no last newline": lambda text: text.rstrip("\n"),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them_read_as_clean_ones(tmp_path, files, save):
    assert read(tmp_path / "my data", {name: save(text) for name, text in files.items()}) == read(tmp_path / "a", files)


def test_gzipped_files_read_as_plain_ones(tmp_path, files):
    packed = {f"{name}.gz": gzip.compress(text.encode()) for name, text in files.items()}
    assert read(tmp_path / "packed", packed) == read(tmp_path / "plain", files)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(tmp_path, files, encoding):
    with pytest.raises(UserError, match=r":\d+: the text is not UTF-8"):
        read(tmp_path, {name: text.encode(encoding, "replace") for name, text in files.items()})


def test_converting_loses_nothing_and_overwrites_nothing(tmp_path, files):
    data = read(tmp_path / "theirs", files)
    write_data(data, tmp_path / "ours")
    assert open_path(tmp_path / "ours").read() == data
    with pytest.raises(UserError, match="exists"):
        write_data(data, tmp_path / "ours")


@settings(max_examples=200)
@given(st.data())
def test_a_damaged_file_is_read_or_refused_by_name(files, data):
    name = data.draw(st.sampled_from(sorted(files)))
    text = files[name].encode()
    tokens = st.sampled_from([b"\t", b"\n", b'"', b"[]", b"{}", b"null", b"1", b";", b",", b" ", b"\\"])
    for _ in range(data.draw(st.integers(1, 3))):
        start, dropped = data.draw(st.integers(0, len(text))), data.draw(st.sampled_from([0, 1, 2, 9, 10**6]))
        text = text[:start] + data.draw(tokens | st.binary(max_size=3)) + text[start + dropped :]
    with tempfile.TemporaryDirectory() as folder:
        try:
            assert open_path(write(Path(folder), files | {name: text})).read()
        except UserError as error:
            assert str(error).startswith(folder) and "\n" not in str(error)
