"""The manual's examples, with a tiny encoder in place of the download."""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import huggingface_hub

from kgc_jax.cli.main import main
from tests.helpers import ROOT
from tests.runs import predictions


def blocks(page):
    """Each code block's language and text, and the last file that the prose before it names."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    for prose, language, code in re.findall(r"(.*?)```(\w+)\n(.*?)```", text, re.DOTALL):
        yield language, code, next(reversed(re.findall(r"`(\w+/[\w/]+\.\w+)`", prose)), None)


def test_the_tutorial_and_the_api_page_run(monkeypatch, capsys, encoder_folder, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: encoder_folder)
    for language, code, file in (*blocks("tutorial.md"), *blocks("api.md")):
        if language == "python":
            exec(code, {})
        elif language == "bash":
            for line in code.splitlines():
                piped, _, command = line.rpartition(" | ")
                monkeypatch.setattr(sys, "stdin", io.StringIO(" ".join(shlex.split(piped)[1:])))
                assert main(shlex.split(command)[1:]) == 0
        elif language != "text":
            Path(file).parent.mkdir()
            Path(file).write_text(code, encoding="utf-8")
    assert re.search(r"\[notes/kettle.md, p = .*\] It holds 1.7 litres of water.", capsys.readouterr().out)


def test_the_worked_example_is_a_model(encoder_folder, data, tmp_path):
    for folder in ("kgc_jax", "configs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (_, settings, listed), *files = (block for block in blocks("architecture.md") if block[0] == "python")
    for _, code, file in files:
        (tmp_path / file).write_text(code)
    listed, catalogue = tmp_path / listed, tmp_path / "kgc_jax/models/generation/catalogue.py"
    listed.write_text(
        listed.read_text().replace("AnyModelConfig = (", f"{settings}AnyModelConfig = (CopyMemNetConfig |")
    )
    entry = 'from .copy_memnet import CopyMemNet\nMODELS["copy_memnet"] = CopyMemNet\n'
    catalogue.write_text(catalogue.read_text() + entry)

    flags = [f"--config.model.encoder={encoder_folder}", f"--config.data.path={data}", "--config.mle.epochs=1"]
    command = [sys.executable, shutil.copy(ROOT / "train.py", tmp_path), "--config=copy_memnet:small", *flags]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=True)
    assert predictions(tmp_path / "runs/copy_memnet-small")[0]["knowledge"]
