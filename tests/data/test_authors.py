import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgc_jax.data.dialogue import Dialogue, Passage, Reference, Turn
from kgc_jax.errors import UserError
from tests.data.layouts import AUTHORS, read

TASTE, WARM = "It tastes\tgood.", "It is warm."
TEXT = st.text("ab;é茶 \t\u2028", min_size=1).map(lambda text: f"<{text}>")


def test_the_tables_become_dialogues(tmp_path):
    def turn(query, response, gold, references=()):
        pool = [Passage(sentences=[WARM, TASTE])]
        return Turn(query=query, response=response, gold=gold, knowledge=pool, references=list(references))

    other = Reference(response="Flavour.", gold=[TASTE])
    assert read(tmp_path, AUTHORS) == {
        "train": [Dialogue(id="a", turns=[turn("Why café?", "Taste.", [TASTE, WARM]), turn("Thanks", "Bye", [])])],
        "valid": [Dialogue(id="c", turns=[turn("Again?", "Warmth.", [WARM], [other])])],
    }


@given(st.lists(st.lists(st.tuples(TEXT, TEXT, st.lists(TEXT), st.integers(0, 2)), min_size=1), min_size=1, max_size=3))
def test_any_dialogues_survive_their_tables(tmp_path_factory, talks):
    lines = {name: [] for name in ("query", "pool", "answer", "split")} | {"passage": ["none\tno_passages_used"]}
    expected = []
    for number, talk in enumerate(talks):
        turns = []
        for index, (query, response, pool, golds) in enumerate(talk):
            key = f"{number}_{index}"
            names = [f"{key}_{n}" for n in range(len(pool))]
            lines["query"].append(f"{key}\t{query}")
            lines["passage"] += [f"{name}\t{text}" for name, text in zip(names, pool, strict=True)]
            lines["pool"] += [f"{key} Q0 {name} 0 0 x" for name in [*names, "none"]]
            lines["answer"].append(f"{'x;y' * bool(index)}\t{key}\t{';'.join(names[:golds]) or 'none'}\t{response}")
            lines["split"].append(f"{key}\ttest_seen")
            turns.append(Turn(query=query, response=response, gold=pool[:golds], knowledge=[Passage(sentences=pool)]))
        expected.append(Dialogue(id=f"{number}_0", turns=turns))
    files = {f"x.{name}": "\n".join(own) for name, own in lines.items()}
    assert read(tmp_path_factory.getbasetemp() / "authors", files) == {"test_seen": expected}


@pytest.mark.parametrize(
    ("extension", "old", "new", "message"),
    [
        ("answer", "\tc\tk2", "c\tk2", "answer:3: expected 4 columns with tabs"),
        ("answer", "\td\t", "\tc\t", "answer:4: 'c' is answered on an earlier line"),
        ("answer", "k1;k2", "k9", r"answer:1: 'k9' is not in the \.passage file"),
        ("pool", "a Q0 k1 1 0 run\n", "", "answer:1: the gold knowledge k1;k2 is not in the pool of a"),
        ("query", "b\tThanks\n", "", r"answer:2: 'b' is not in the \.query file"),
        ("passage", "k2\t", "k1\t", "passage:3: 'k1' has another text"),
        ("split", "dev", "deb", "split:3: 'deb' is not in the names of splits"),
    ],
)
def test_a_fault_names_file_line_and_cause(tmp_path, extension, old, new, message):
    name = f"holl_e.{extension}"
    with pytest.raises(UserError, match=message):
        read(tmp_path, AUTHORS | {name: AUTHORS[name].replace(old, new)})


def test_a_missing_table_is_named(tmp_path):
    with pytest.raises(UserError, match=r"holl_e\.pool is missing"):
        read(tmp_path, {name: text for name, text in AUTHORS.items() if name != "holl_e.pool"})
