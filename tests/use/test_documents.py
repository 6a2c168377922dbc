import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgc_jax.data.escaping import for_sheet, for_terminal
from kgc_jax.data.lookup import KnowledgeBase
from kgc_jax.data.readers import documents
from kgc_jax.errors import UserError

FILES = {
    "a.txt": (
        "Opening hours\nDr. Lee opens the shop at 9.30 on weekdays, and on some Saturdays in\nMay. It shuts at six.\n\n"
        "Bring:\n- a bag\n- some cash\n\n茶很好。我喜欢茶。\n",
        [
            (
                None,
                [
                    "Opening hours",
                    "Dr. Lee opens the shop at 9.30 on weekdays, and on some Saturdays in May.",
                    "It shuts at six.",
                ],
            ),
            (None, ["Bring:", "a bag", "some cash"]),
            (None, ["茶很好。", "我喜欢茶。"]),
        ],
    ),
    "a.md": (
        "---\nauthor: me\n---\n# Tea\n\nIt is **hot** &amp; [cheap](x.html).\nRun `brew`.\n\n```\ncode\n```\n\n"
        "## Prices\n\n| kind | price |\n| --- | --- |\n| green | 3 |\n",
        [("Tea", ["It is hot & cheap.", "Run brew."]), ("Prices", ["green, 3"])],
    ),
    "a.jsonl": (
        '{"title": "Tea", "sentences": ["Hot. Wet."]}\n\n{"text": "It is hot. It is wet.", "id": 3}\n"Bees sting."\n',
        [("Tea", ["Hot. Wet."]), (None, ["It is hot.", "It is wet."]), (None, ["Bees sting."])],
    ),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(("start", "ending"), [("", "\n"), ("\ufeff", "\r\n"), ("\n", " \n"), ("", "\r")])
def test_a_document_reads_alike_however_it_was_saved(tmp_path, name, start, ending):
    text, expected = FILES[name]
    (tmp_path / name).write_bytes((start + text.replace("\n", ending)).encode())
    assert [(p.title, p.sentences) for p in documents.read_documents(tmp_path / name)[tmp_path / name]] == expected


def test_a_folder_is_read_to_any_depth_without_hidden_and_other_files(tmp_path):
    for name in ("b.TXT", "deep/a.md", ".git/c.txt", "d.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("Tea.")
    assert [file.name for file in documents.read_documents(tmp_path)] == ["b.TXT", "a.md"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", b"Tea.", "must end in .txt"),
        ("a.txt", b" \n", "holds no sentences"),
        ("a.txt", b"Tea.\ncaf\xe9", "a.txt:2: the text is not UTF-8"),
        ("a.jsonl", b'{"text": "Tea."}\n{"body": "Tea."}', "a.jsonl:2: the line has none"),
        ("a.txt", b"Tea is hot. " * 11, "more than 10 sentences"),
    ],
)
def test_a_faulty_document_is_refused(monkeypatch, tmp_path, name, content, message):
    monkeypatch.setattr(documents, "MAX_POOL_SIZE", 10)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        documents.read_documents(tmp_path / name)


@given(st.text(st.sampled_from("=+-@ \t\r\n\x1b\x9b\u202eaé茶")))
def test_escaped_text_holds_no_control_and_starts_no_formula(text):
    assert for_terminal(text).isprintable() and not for_sheet(text).lstrip().startswith(tuple("=+-@"))
    assert for_terminal(text) == text or not text.isprintable()


def test_a_call_finds_the_things_with_all_its_values():
    base = KnowledgeBase(["a area north", "a price low", "b area north", "b price high"])
    assert base.answer("api_call north low") == ["a area north", "a price low"]
    assert len(base.answer("api_call north price")) == 4
    assert base.answer("api_call south low") == ["api_call no result"]
