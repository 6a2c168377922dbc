import json
import shutil

import jax
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

from kgc_jax.errors import UserError
from kgc_jax.pretrained.dukenet import convert_dukenet
from kgc_jax.pretrained.encoder import Encoder, pretrained_weights
from kgc_jax.pretrained.tensors import StateDict
from tests.helpers import REFERENCE, flat


@pytest.fixture
def folder(encoder_folder, tmp_path):
    return shutil.copytree(encoder_folder, tmp_path / "encoder")


def edit_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


def test_old_names_a_prefix_and_bfloat16_are_understood(folder, weights):
    def old(name):
        return "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")

    tensors = safetensors.numpy.load_file(folder / "model.safetensors")
    renamed = {old(name): value.astype(ml_dtypes.bfloat16) for name, value in tensors.items()}
    safetensors.numpy.save_file(renamed, folder / "model.safetensors")
    loaded = flat(pretrained_weights(str(folder), weights["encoder"]))
    assert loaded.dtype == np.float32
    np.testing.assert_allclose(loaded, flat(weights["encoder"]), rtol=2**-8)


def test_a_vocabulary_without_unused_tokens_starts_and_ends_replies_with_cls_and_sep(folder):
    (folder / "vocab.txt").write_text((folder / "vocab.txt").read_text().replace("[unused0]", "[other]"))
    special = Encoder.from_pretrained(str(folder)).tokenizer.special
    assert (special.bos, special.eos) == (special.cls, special.sep) == (4, 5)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: edit_config(f, model_type="roberta"), "is a roberta model"),
        (lambda f: edit_config(f, position_embedding_type="relative_key"), "relative_key"),
        (lambda f: edit_config(f, vocab_size=100), "198 tokens but only 100"),
        (lambda f: (f / "config.json").unlink(), "config.json: No such file"),
        (lambda f: (f / "vocab.txt").unlink(), "no tokenizer.json or vocab.txt"),
        (lambda f: (f / "tokenizer.json").write_text("{"), "tokenizer"),
        (lambda f: (f / "model.safetensors").unlink(), "no model.safetensors"),
        (lambda f: (f / "model.safetensors").write_bytes(b"cut"), "not a whole safetensors file"),
        (lambda f: shutil.copy(REFERENCE / "weights.safetensors", f / "model.safetensors"), "is missing"),
    ],
)
def test_an_unusable_encoder_is_refused(folder, weights, damage, message):
    damage(folder)
    with pytest.raises(UserError, match=message):
        Encoder.from_pretrained(str(folder))
        pretrained_weights(str(folder), weights["encoder"])


def test_weights_of_another_size_are_refused(folder, weights):
    with pytest.raises(UserError, match=r"has shape \(32,\), but the encoder needs \(31,\)"):
        pretrained_weights(str(folder), jax.tree.map(lambda x: x[1:], weights["encoder"]))


def test_the_authors_pickle_gives_the_same_parameters(tmp_path, weights):
    torch = pytest.importorskip("torch")
    tensors = safetensors.numpy.load_file(REFERENCE / "weights.safetensors")
    saved = {"model": {name: torch.tensor(value) for name, value in tensors.items()}, "scheduler": {"last_epoch": 9}}
    torch.save(saved, tmp_path / "9.pkl", _use_new_zipfile_serialization=False)
    np.testing.assert_array_equal(flat(convert_dukenet(StateDict.read(tmp_path / "9.pkl"))), flat(weights))


def test_code_in_a_pickle_is_not_run(tmp_path):
    torch = pytest.importorskip("torch")

    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"model": Trap()}, tmp_path / "d_4.pkl", _use_new_zipfile_serialization=False)
    with pytest.raises(UserError, match="more than weights"):
        StateDict.read(tmp_path / "d_4.pkl")
    assert not (tmp_path / "ran").exists()
