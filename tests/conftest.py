import shutil
from pathlib import Path

import hypothesis
import jax
import pytest
import safetensors.numpy

from kgc_jax.cli.main import main
from kgc_jax.data.readers.dialogues import read_dialogues
from kgc_jax.pretrained.dukenet import convert_dukenet
from kgc_jax.pretrained.encoder import Encoder
from kgc_jax.pretrained.tensors import StateDict
from kgc_jax.tasks.generation.task import GenerationTask
from kgc_jax.training import devices
from tests.helpers import REFERENCE, ROOT, reference_config, write_lines
from tests.runs import DIALOGUES, DUKENET, train_command

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def encoder():
    return Encoder.from_pretrained(str(REFERENCE / "encoder"))


@pytest.fixture(scope="session")
def encoder_folder(tmp_path_factory):
    """The reference model's BERT, as a pretrained encoder."""
    folder = shutil.copytree(REFERENCE / "encoder", tmp_path_factory.mktemp("models") / "tiny bert")
    tensors = safetensors.numpy.load_file(REFERENCE / "weights.safetensors")
    own = {name.removeprefix("enc.enc."): value for name, value in tensors.items() if name.startswith("enc.enc.")}
    safetensors.numpy.save_file(own, folder / "model.safetensors")
    return folder


@pytest.fixture(scope="session")
def task(encoder):
    return GenerationTask(reference_config(), encoder)


@pytest.fixture(scope="session")
def weights():
    return convert_dukenet(StateDict.read(REFERENCE / "weights.safetensors"))


@pytest.fixture
def params(weights):
    return devices.replicate(weights)


@pytest.fixture
def dialogues():
    return read_dialogues(REFERENCE / "dialogues.jsonl")


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for split in ("train", "valid", "test"):
        write_lines(folder / f"{split}.jsonl", DIALOGUES)
    return folder


@pytest.fixture(scope="session")
def command(data, encoder_folder):
    """The arguments that train a tiny DukeNet."""

    def arguments(workdir, changes=None):
        settings = DUKENET | {"data.path": data, "model.encoder": encoder_folder} | (changes or {})
        return train_command(ROOT / "configs/dukenet.py", settings, workdir)

    return arguments


@pytest.fixture(scope="session")
def finished(command, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("runs") / "a run"
    assert main(command(workdir)) == 0
    return workdir


@pytest.fixture
def moved(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "moved")


@pytest.fixture
def tmp_path(tmp_path):
    """Each whole run leaves its compiled programs mapped in memory, and Linux allows a process 65,530 mappings."""
    yield tmp_path
    if (maps := Path("/proc/self/maps")).exists() and maps.read_bytes().count(b"\n") > 30_000:
        jax.clear_caches()
