import csv
import io
import json
import shutil

import numpy as np
import pytest

from kgc_jax.cli.main import main
from kgc_jax.experiment import paper_tables
from kgc_jax.metrics.significance import fleiss_kappa
from tests.generation.models import settings
from tests.helpers import refusal, write_lines
from tests.runs import DIALOGUES, predictions

pytestmark = pytest.mark.xdist_group("commands")

HOSTILE = "=1+1 </td><script>document.title='taken'</script><img src=x onerror=\"document.title='taken'\"> \x1b[2J"


@pytest.fixture(scope="module")
def study(encoder_folder, tmp_path_factory):
    """The arguments of a table of Seq2Seq and the two reference rows, on dialogues with hostile text."""
    folder, hostile = tmp_path_factory.mktemp("study"), json.loads(json.dumps(DIALOGUES))
    hostile[0]["id"] = hostile[0]["turns"][0]["query"] = HOSTILE
    hostile[0]["knowledge"][0]["sentences"].append(HOSTILE)
    for split in ("train", "valid", "test"):
        write_lines(folder / f"{split}.jsonl", hostile)
    changes = {key: value for key, value in settings("seq2seq", encoder_folder).items() if key != "data.context_length"}
    flags = [f"--config.{key}={value}" for key, value in (changes | {"data.path": folder}).items()]
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(paper_tables.TABLES, "baselines", ("seq2seq",))
        arguments = ["study", "baselines", f"--out={folder}", *flags]
        assert main(arguments) == 0
        yield arguments, folder


@pytest.fixture
def runs(study):
    return [str(study[1] / f"{name}-seed0") for name in ("bm25", "seq2seq")]


def test_a_papers_table_has_the_reference_rows_and_skips_finished_runs(capsys, study):
    assert main(study[0]) == 0
    table, progress = capsys.readouterr()
    rows = {cells[1].strip(): cells[-2].strip() for cells in (line.split("|") for line in table.splitlines())}
    assert rows["test"] == "hit@1" and rows["seq2seq"] == "-" and {"bm25", "cosine"} < rows.keys()
    assert progress.count("already finished") == 3


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_filters_its_turns_in_a_browser_and_text_stays_text(runs, tmp_path):
    from playwright.sync_api import sync_playwright

    assert main(["report", *runs, f"--out={tmp_path / 'report.html'}"]) == 0
    turns = [turn for dialogue in DIALOGUES for turn in dialogue["turns"]]
    hits = sum(p["knowledge"] in t["gold"] for p, t in zip(predictions(tmp_path / runs[0]), turns, strict=True))
    with sync_playwright() as driver:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-quic", "--disable-gpu"]
        page, requests = driver.chromium.launch(executable_path=shutil.which("chromium"), args=offline).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert page.title() == "bm25-seed0, seq2seq-seed0" and len(requests) == 1
        assert page.locator("img").evaluate("image => image.naturalWidth") > 500
        assert page.locator(".query td").first.text_content() == HOSTILE
        for verdict, count in (("right", hits), ("wrong", len(turns) - hits)):
            page.select_option("#verdict", verdict)
            assert 0 < page.locator("article tbody:not([hidden])").count() == count
        page.fill("#search", "ONERROR")
        assert page.locator("#count").text_content() == "1 turns"


def test_a_generation_report_shows_tracked_sentences_and_phases(finished, tmp_path):
    assert main(["report", str(finished), f"--out={tmp_path / 'report.html'}"]) == 0
    assert f'<span class="p">{predictions(finished)[1]["tracked_probability"]:.2f}' in (
        tmp_path / "report.html"
    ).read_text("utf-8")


@pytest.fixture
def drawn(runs, tmp_path):
    """Each sheet's rows, filled in for BM25: it wins on the first criterion, ties on the second and loses the third."""
    assert main(["rate", "draw", *runs, f"--out={tmp_path}", "--raters=2"]) == 0
    sheets = []
    for file in sorted((tmp_path / "sheets").iterdir()):
        header, *rows = csv.reader(io.StringIO(file.read_text(encoding="utf-8-sig")))
        for row in rows:
            row[7:] = ["B", "tie", "A"] if row[3] == "no_passages_used" else ["A", "tie", "B"]
        sheets.append([header, *rows])
    return sheets


def save(path, rows, delimiter=",", encoding="utf-8"):
    with path.open("w", newline="", encoding=encoding, errors="replace") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return str(path)


def test_sheets_are_blind_and_hold_no_formula(drawn):
    first, second = drawn
    assert sorted(first) == sorted(second) and first != second and [row[7] for row in first].count("A") == 6
    cells = [cell for row in first for cell in row]
    assert not any("bm25" in cell or "\x1b" in cell or cell.startswith("=") for cell in cells)
    assert any(cell.startswith("'=1+1") for cell in cells)
    assert all(row[side].lstrip("'") in row[2] for row in first[1:] for side in (3, 5))


def test_sheets_are_tallied_as_spreadsheets_save_them(capsys, drawn, tmp_path):
    messy = [[], *([f" {cell.upper()} " for cell in reversed(row)] for row in drawn[1]), [""] * 10]
    messy[2][0] = ""
    files = save(tmp_path / "a.csv", drawn[0], encoding="utf-8-sig"), save(tmp_path / "b.csv", messy, ";", "cp1252")
    capsys.readouterr()
    assert main(["rate", "tally", str(tmp_path / "key.json"), *files, "--format=csv"]) == 0
    assert [row[1:5] for row in csv.reader(capsys.readouterr().out.splitlines())][1:] == [
        ["100.0", "0.0", "0.0", "24"],
        ["0.0", "100.0", "0.0", "24"],
        ["0.0", "0.0", "100.0", "23"],
    ]


@pytest.mark.parametrize(
    ("row", "column", "value", "message"),
    [
        (2, 8, "maybe", "a.csv:3: informativeness is 'maybe'"),
        (1, 0, "item-0-1", "another draw"),
        (0, 7, "x", "no row names"),
    ],
)
def test_a_faulty_sheet_is_refused(capsys, drawn, runs, tmp_path, row, column, value, message):
    drawn[0][row][column] = value
    assert message in refusal(capsys, ["rate", "tally", str(tmp_path / "key.json"), save(tmp_path / "a.csv", drawn[0])])
    assert "may hold ratings" in refusal(capsys, ["rate", "draw", *runs, f"--out={tmp_path}"])


def test_kappa_by_hand():
    # Of the pairs of raters, 1, 1/3 and 1/3 agree; the answers' shares of 5/9 and 4/9 give 41/81 by chance.
    assert fleiss_kappa(np.array([[3, 0], [1, 2], [1, 2], [1, 0]])) == pytest.approx((5 / 9 - 41 / 81) / (40 / 81))
    assert fleiss_kappa(np.array([[2, 0], [2, 0]])) is None
