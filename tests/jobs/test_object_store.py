"""A workdir at gs://, on a store in memory. Orbax is replaced too, since it would go to the real one."""

import io
import pickle
from types import SimpleNamespace

import pytest
from etils.epath import backend
from fsspec.implementations.memory import MemoryFileSystem

from kgc_jax.config.files import load_config
from kgc_jax.config.keys import override
from kgc_jax.experiment.evaluate import evaluate
from kgc_jax.experiment.train import train
from kgc_jax.experiment.workdir import Workdir
from kgc_jax.training.checkpoints import Checkpoints
from kgc_jax.training.logs import read_curves
from tests.helpers import refusal
from tests.runs import SENTNET, curves, sentnet

pytestmark = pytest.mark.xdist_group("faults")


class Store(MemoryFileSystem):
    store, pseudo_dirs = {}, [""]

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(str(path).removeprefix("gs://"))

    def _open(self, path, mode="rb", **options):
        assert mode in ("rb", "wb"), "an object cannot be appended to"
        file = super()._open(path, mode, **options)
        return io.BytesIO(file.getvalue()) if mode == "rb" else file


@pytest.fixture(autouse=True)
def store(monkeypatch):
    def save(path, args, force):
        path.mkdir(parents=True, exist_ok=True)
        (path / "tree").write_bytes(pickle.dumps(args.item))
        (path / "commit_success.txt").write_bytes(b"")

    def restore(path, args):
        return pickle.loads((path / "tree").read_bytes())

    monkeypatch.setattr(backend.fsspec_backend, "fs", lambda _: Store())
    monkeypatch.setattr(Checkpoints, "_orbax", SimpleNamespace(save=save, restore=restore, wait_until_finished=tuple))


def test_a_run_trains_resumes_and_evaluates_on_an_object_store(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    config, url = override(load_config("sentnet:demo"), SENTNET), "gs://bucket/run"
    train(override(config, {"mle.epochs": 2}), url)
    workdir = Workdir(url)
    (workdir.checkpoints / "15" / "tree").write_bytes(b"never committed")
    assert Checkpoints(workdir.checkpoints).steps() == [7, 14]
    assert train(config, url) == evaluate(url) == train(config, "local")
    assert [line["mle/loss"] for line in read_curves(workdir.path)] == [
        c["mle/loss"] for c in curves(tmp_path / "local")
    ]
    assert len(list((workdir.path / "tensorboard").iterdir())) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["local"]


def test_another_kind_of_url_is_refused(capsys):
    assert "must start with gs://" in refusal(capsys, sentnet("ftp://127.0.0.1/run"))
