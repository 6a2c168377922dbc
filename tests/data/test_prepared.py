"""The cache of tokenised data."""

import msgspec
import pytest

from kgc_jax.data import prepared
from tests.data.layouts import WIZARD, write
from tests.helpers import reference_config


@pytest.fixture
def prepare(monkeypatch, tmp_path, encoder):
    """Returns the result as bytes, and whether it came from the cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(prepared, "SMALLEST_CACHED_BYTES", 0)
    write(tmp_path, WIZARD)

    def run(changes=None):
        result = prepared.prepare(
            reference_config({"data.path": str(tmp_path)} | (changes or {})).data, encoder.tokenizer
        )
        assert len(result.train.pools) == 24
        return msgspec.msgpack.encode(result, enc_hook=prepared._from_array), not result.train.identity.flags.writeable

    return run


def test_the_cache_returns_what_was_computed(prepare):
    (first, first_cached), (second, second_cached) = prepare(), prepare()
    assert first == second and (first_cached, second_cached) == (False, True)


def test_other_bytes_or_settings_are_not_served_from_it(prepare, tmp_path):
    before = prepare()[0]
    assert prepare({"data.titles": True})[0] != before
    write(tmp_path, {"test_topic_split.json": WIZARD["test_topic_split.json"].replace("u1", "u9")})
    assert prepare()[0] != before
    assert len(list(tmp_path.glob("cache/kgc_jax/prepared/*"))) == 2


def test_a_cut_entry_is_rebuilt_and_a_cache_that_cannot_be_written_is_no_fault(monkeypatch, prepare, tmp_path):
    expected = prepare()
    (entry,) = tmp_path.glob("cache/kgc_jax/prepared/*")
    entry.write_bytes(entry.read_bytes()[:-99])
    assert prepare() == expected
    monkeypatch.setenv("XDG_CACHE_HOME", str(entry))
    assert prepare() == expected
