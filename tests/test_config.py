import subprocess
import sys
from pathlib import Path

import pytest

from kgc_jax.cli.flags import split_overrides
from kgc_jax.config.files import default_workdir, load_config
from kgc_jax.config.keys import differences, flatten, override
from kgc_jax.data.splits import read_splits
from tests.helpers import ROOT


def test_flags_are_read_as_their_settings_types():
    flags = ["--config.seed=3", "--config.mle.decoder_rate", "1e-3", "--config.remat=True", "--config.best_by=f1,bleu4"]
    ordinary, overrides = split_overrides(["--config=x", *flags, "--config.data.path=a=1"])
    config = load_config("dukenet")
    changed = {key: new for key, (_, new) in differences(config, override(config, overrides)).items()}
    assert ordinary == ["--config=x"]
    assert changed == {
        "seed": 3,
        "mle.decoder_rate": 1e-3,
        "remat": True,
        "best_by": ("f1", "bleu4"),
        "data.path": "a=1",
    }


def test_a_shipped_name_and_its_file_are_the_same_config():
    assert load_config("dukenet:small") == load_config(f"{ROOT}/configs/dukenet.py:small") != load_config("dukenet")
    assert default_workdir("configs/dukenet.py:small,demo") == Path("runs/dukenet-small-demo")


def test_the_demo_sample_has_splits_that_share_no_topic():
    splits = read_splits(load_config("dukenet:demo").data)
    assert list(splits) == ["train", "valid", "test"]
    assert len({dialogue.topic for split in splits.values() for dialogue in split}) == 60


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.py")), ids=lambda path: path.stem)
def test_every_setting_is_documented(path):
    manual = (ROOT / "docs" / "configuration.md").read_text(encoding="utf-8")
    assert [key for key in flatten(load_config(path.stem)) if f"`{key}`" not in manual] == []


@pytest.mark.parametrize("flags", [["--help"], ["--config=dukenet", "--config.sead=1"]])
def test_help_and_mistyped_flags_import_nothing_slow(flags):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", ROOT / "train.py", *flags], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "kgc_jax.cli.main" in imported
    assert not imported & {"jax", "transformers"}


@pytest.mark.parametrize("name", ["tmemnet", "postks"])
def test_bert_and_a_size_combine_in_either_order(name):
    config = load_config(f"{name}:demo,bert")
    assert config == load_config(f"{name}:bert,demo") and config.model.pretrained and config.mle.frozen_epochs > 99
