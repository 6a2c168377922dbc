import gzip

import numpy as np
import pytest

from kgc_jax.data.vocabulary import Vocabulary
from kgc_jax.errors import UserError
from kgc_jax.pretrained.encoder import word_piece_table
from kgc_jax.pretrained.vectors import pretrained_table, word_vectors

GLOVE = "Old 9 9\nold 1 2\ntown 3 -4e0\nold town . 7 7\nCafé 5 6\nother 0 0\n"
WORDS = ["old", "old_town", "café_x", "missing"]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("v.txt", GLOVE.encode()),
        ("v.vec", f"\ufeff6 2\n\n{GLOVE}".replace("\n", " \r\n").encode()),
        ("v.txt.gz", gzip.compress(GLOVE.encode(), mtime=0)),
    ],
)
def test_a_missing_word_takes_the_mean_of_its_parts(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    found = {word: vector.tolist() for word, vector in word_vectors(str(tmp_path / name), WORDS).items()}
    assert found == {"old": [1, 2], "old_town": [2, -1], "café_x": [5, 6]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a 1 2\nold 1\n", r"v.txt:2: the line has 1 numbers"),
        ("old 1 x\n", r"v.txt:1: could not convert"),
        ("old 1 nan\n", r"v.txt:1: a number is not finite"),
        ("a 1 2\n", "none of the vocabulary"),
        ("old 1.5\n", "set model.width"),
    ],
)
def test_a_faulty_file_is_named(tmp_path, text, message):
    (tmp_path / "v.txt").write_text(text)
    with pytest.raises(UserError, match=message):
        pretrained_table(str(tmp_path / "v.txt"), Vocabulary(WORDS), np.ones((6, 2)))


def test_an_encoder_gives_the_mean_of_its_pieces_and_the_rest_stays_random(encoder, encoder_folder):
    pieces, number = word_piece_table(str(encoder_folder)), encoder.tokenizer.backend.token_to_id
    words = ["tea", "moon", "tea_moon", "茶"]
    found = word_vectors(str(encoder_folder), words)
    np.testing.assert_allclose(found["tea_moon"], pieces[[number("tea"), number("moon")]].mean(axis=0))

    random = np.random.default_rng(0).normal(0, 0.1, (8, 3))
    table = pretrained_table(str(encoder_folder), Vocabulary(words), random)
    assert (table != random).all(axis=1).tolist() == [False, False, True, True, True, False, False, False]
    np.testing.assert_allclose(table[4], table[2:4].mean(axis=0), atol=1e-6)
    assert table[2:5].std() == pytest.approx(random.std())
