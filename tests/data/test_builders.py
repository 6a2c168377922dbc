"""The TFDS builders, against a server on the loopback address."""

import hashlib
import http.server
import io
import sys
import tarfile
import threading
import time
from types import SimpleNamespace

import pytest

from kgc_jax.data import builders, download
from kgc_jax.data.download import Archive
from kgc_jax.data.splits import locate
from kgc_jax.errors import UserError
from tests.data.layouts import BABI, HOLLE, WIZARD, read, write
from tests.helpers import reference_config

DOWNLOADS = pytest.mark.parametrize(
    ("kind", "files"), [(builders.WizardOfWikipedia, WIZARD), (builders.DialogBabi, BABI)], ids=["wizard", "babi"]
)


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setattr("tensorflow_datasets.core.constants.DATA_DIR", str(tmp_path / "tfds"))
    return tmp_path / "tfds"


@pytest.fixture
def serve(monkeypatch):
    """Point a builder at an archive of the files. The server has whatever `fault` is set on the result."""
    state = SimpleNamespace(body=b"", fault=None, requests=0)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            if state.fault == "silent":
                return time.sleep(1)
            self.send_response(404 if state.fault == "404" else 200)
            self.send_header("Content-Length", str(len(state.body)))
            self.end_headers()
            return self.wfile.write({"cut": state.body[:-50], "other": state.body[::-1]}.get(state.fault, state.body))

        def log_message(self, *_):
            pass

    def start(kind, files, folder="any/folder/"):
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as tar:
            for name, text in files.items():
                member = tarfile.TarInfo(folder + name)
                member.size = len(text.encode())
                tar.addfile(member, io.BytesIO(text.encode()))
        state.body, state.url = packed.getvalue(), f"http://127.0.0.1:{server.server_port}/data.tgz"
        monkeypatch.setattr(kind, "ARCHIVE", Archive(state.url, hashlib.sha256(state.body).hexdigest()))
        return state

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield start
        server.shutdown()


def by_name(name, conversion="default"):
    return locate(reference_config({"data.name": name, "data.conversion": conversion}).data).read()


def stored(cache):
    return [path for path in cache.rglob("*") if "incomplete" in path.name or path.name in ("1.0.0", "archive")]


@DOWNLOADS
def test_a_download_gives_what_the_files_give_and_happens_once(capsys, serve, tmp_path, kind, files):
    server = serve(kind, files)
    assert by_name(kind.name) == by_name(kind.name) == read(tmp_path / "files", files)
    assert server.requests == 1
    assert not capsys.readouterr().out
    assert "tensorflow" not in sys.modules


@DOWNLOADS
@pytest.mark.parametrize(
    ("fault", "cause"), [("other", "checksum"), ("cut", "cut off"), ("404", "404"), ("silent", "timed out")]
)
def test_a_failed_download_says_what_to_do_and_leaves_nothing(monkeypatch, serve, cache, kind, files, fault, cause):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.3 if fault == "silent" else 8)
    server = serve(kind, files)
    server.fault = fault
    with pytest.raises(UserError, match=f"^Could not download {server.url}: .*{cause}.*--config.data.path.*:demo"):
        by_name(kind.name)
    assert not stored(cache)

    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 8)
    server.fault = None
    assert by_name(kind.name) and stored(cache)


def test_an_archive_cannot_write_outside_its_folder(serve, tmp_path):
    serve(builders.DialogBabi, BABI, folder=f"{tmp_path}/")
    assert by_name("dialog_babi")
    assert not list(tmp_path.glob("*.txt"))


@pytest.mark.parametrize("conversion", ["clean", "published"])
def test_holle_says_what_to_fetch_and_then_reads_it(cache, conversion):
    folder = cache / "downloads" / "manual" / "holl_e"
    with pytest.raises(UserError, match=f"^Holl-E .*drive.google.com.*main_data.*{folder}, which lacks train_data"):
        by_name("holl_e", conversion)
    write(folder, HOLLE | {"dev_data.json": HOLLE["dev_data.json"][:-40]})
    with pytest.raises(UserError, match=r"dev_data\.json:\d+: not one whole JSON value"):
        by_name("holl_e", conversion)
    assert not stored(cache)

    assert read(folder, HOLLE, conversion) == by_name("holl_e", conversion)
