"""The Python API, `kgc chat` and `kgc export`."""

import contextlib
import dataclasses
import http.server
import io
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import jax
import pytest

import kgc_jax
from kgc_jax.cli.main import main
from kgc_jax.config.files import SAMPLES
from tests.helpers import refusal
from tests.runs import DIALOGUES, predictions, train_command

pytestmark = pytest.mark.xdist_group("commands")


@pytest.fixture(scope="module")
def model(finished):
    return kgc_jax.load(finished)


@pytest.fixture(scope="module")
def exported(finished, tmp_path_factory):
    out = tmp_path_factory.mktemp("exports") / "model"
    assert main(["export", f"--workdir={finished}", f"--out={out}"]) == 0
    return out


def chat(capsys, monkeypatch, text, *flags):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    capsys.readouterr()
    assert main(["chat", *flags]) == 0
    return capsys.readouterr().out.splitlines()


def assert_as_evaluated(replies, lines):
    for reply, line in zip(replies, lines, strict=True):
        ours = {key: value for key, value in dataclasses.asdict(reply).items() if value is not None}
        assert ours == pytest.approx({k: v for k, v in line.items() if k not in ("dialogue", "turn")}, abs=1e-5)


def test_importing_the_package_imports_no_jax():
    subprocess.run([sys.executable, "-c", "import sys, kgc_jax; assert 'jax' not in sys.modules"], check=True)


def test_replies_and_batches_are_those_of_evaluation(model, finished):
    assert_as_evaluated(model.predict(DIALOGUES), predictions(finished))
    dialogue = DIALOGUES[0]
    knowledge = [kgc_jax.Passage(**passage) for passage in dialogue["knowledge"]]
    history = [(turn["query"], turn["response"]) for turn in dialogue["turns"]]
    replies = [model.reply(query, history[:number], knowledge) for number, (query, _) in enumerate(history)]
    assert_as_evaluated(replies, predictions(finished)[: len(history)])


def test_a_conversation_goes_on_from_its_own_replies_and_compiles_nothing_as_it_grows(model, caplog):
    knowledge = model.read(["Bees make honey.", "Tea is a drink."])
    talk = model.conversation(knowledge)
    first = talk.say("Tea?")
    with jax.log_compiles():
        replies = [talk.say("honey " * 3**power) for power in range(8)]
    assert not caplog.records
    assert talk.history[0] == ("Tea?", first.response) and replies[0] == model.reply(
        "honey", talk.history[:1], knowledge
    )


def test_misuse_gets_a_message(model, finished):
    with pytest.raises(kgc_jax.UserError, match="another model"):
        kgc_jax.load(finished).reply("tea", knowledge=model.read(["tea"]))
    with pytest.raises(kgc_jax.UserError, match="missing required field `turns`"):
        model.predict([{"id": "a"}])
    with pytest.raises(kgc_jax.UserError, match="cannot be set"):
        kgc_jax.load(finished, overrides={"model.decoder_layers": 3})


def test_chat_shows_each_sentence_with_its_file_and_no_escape_reaches_the_terminal(capsys, monkeypatch, tmp_path):
    assert (
        main(
            train_command(
                "bm25:demo",
                {"model.encoder": Path(__file__).parents[1] / "reference/dukenet/encoder"},
                tmp_path / "run",
            )
        )
        == 0
    )
    (docs := tmp_path / "docs").mkdir()
    (docs / "a.md").write_text("# Bees\n\nBees make **honey**.")
    (docs / "b\x1b[0m.txt").write_text("Tea \x1b[2J\u202e is a drink.")
    lines = chat(
        capsys,
        monkeypatch,
        "\ufeffhoney\r\n\r\ntea\n/quit\nmoon\n",
        f"--workdir={tmp_path / 'run'}",
        f"--knowledge={docs}",
    )
    tea = r"Tea \x1b[2J\u202e is a drink."
    assert lines == [
        "Bees make honey.",
        f"  [{docs / 'a.md'}] Bees make honey.",
        tea,
        rf"  [{docs}/b\x1b[0m.txt] {tea}",
    ]


def test_chat_answers_a_selection_models_calls(capsys, monkeypatch, tmp_path):
    assert main(train_command("q2a:demo", {}, tmp_path)) == 0
    flags = f"--workdir={tmp_path}", f"--knowledge={SAMPLES / 'hotels/kb.txt'}"
    call, offer = chat(capsys, monkeypatch, "a luxury hotel near the old town please\n", *flags)
    assert call == "api_call old_town luxury" and offer.startswith("how about")


def test_an_export_predicts_alike_and_holds_no_dialogue_or_path(capsys, exported, finished, data, command):
    assert_as_evaluated(kgc_jax.load(exported).predict(data / "test.jsonl"), predictions(finished))
    files = {file.relative_to(exported).parts[0]: file for file in exported.rglob("*") if file.is_file()}
    assert files.keys() == {"README.md", "assets", "config.json", "model.safetensors", "workdir.json"}
    assert not any(os.fsencode(data.parent) in file.read_bytes() for file in files.values())
    assert "hit@1" in files["README.md"].read_text(encoding="utf-8")
    assert "not an empty folder" in refusal(capsys, ["export", f"--workdir={finished}", f"--out={exported}"])
    assert "exported weights" in refusal(capsys, command(exported))


@contextlib.contextmanager
def hub(folder):
    """Enough of huggingface.co's protocol to serve one repository, on the loopback interface."""
    commit, names = "0" * 40, [str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()]

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if "/resolve/" in self.path:
                body = (folder / self.path.partition(f"/{commit}/")[2]).read_bytes()
            elif "/tree/" in self.path:
                files = [{"type": "file", "path": n, "size": (folder / n).stat().st_size, "oid": commit} for n in names]
                body = json.dumps([own | {"oid": f"{number:040x}"} for number, own in enumerate(files)]).encode()
            else:
                body = json.dumps(
                    {"id": "me/model", "sha": commit, "siblings": [{"rfilename": n} for n in names]}
                ).encode()
            self.send_response(200)
            for name, value in (("Content-Length", len(body)), ("X-Repo-Commit", commit), ("ETag", abs(hash(body)))):
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_an_export_loads_by_its_hub_name(exported, model, tmp_path):
    script = "import kgc_jax; print(kgc_jax.load('me/model').reply('tea', knowledge=['Tea is a drink.']).probability)"
    with hub(exported) as address:
        settings = {
            "HF_ENDPOINT": address,
            "HF_HUB_OFFLINE": "0",
            "HF_HOME": str(tmp_path),
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }
        out = subprocess.check_output([sys.executable, "-c", script], env=os.environ | settings, cwd=tmp_path)
    assert float(out) == pytest.approx(model.reply("tea", knowledge=["Tea is a drink."]).probability, abs=1e-5)
