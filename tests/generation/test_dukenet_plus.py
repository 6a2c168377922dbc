import math
from collections import Counter
from itertools import pairwise

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgc_jax.data.dialogue import Dialogue, Passage, Turn
from kgc_jax.data.matching import overlaps
from kgc_jax.data.packing import pad_rows
from kgc_jax.data.tokenizer import Texts
from kgc_jax.models.generation.match_features import Scores
from kgc_jax.tasks.generation.encodings import look_up
from kgc_jax.training import devices
from tests.generation.models import build
from tests.helpers import assert_same_predictions

pytestmark = pytest.mark.xdist_group("generation")

PIECES = st.lists(st.integers(1, 6), max_size=6)


@pytest.fixture
def plus(encoder_folder):
    return build("dukenet_plus", encoder_folder)


def context_of(task, params, dialogue):
    """Of the last turn, with the sentences that its positions stand for."""
    table, params = task.table([dialogue]), devices.replicate(params)
    options = task.predictor.view(params, table).options(np.array([len(table) - 1]), 8)
    names = [table.sentences[candidate] for candidate in options.now[0] if candidate >= 0]
    return look_up(options.context, task.predictor.encode(params, table)), names


@given(st.lists(PIECES, min_size=1, max_size=5), PIECES)
def test_overlaps_equal_their_definitions_whatever_else_is_in_the_batch(pool, query):
    framed = [[90, *own, 91] for own in (*pool, query)]
    texts = Texts(pad_rows(framed, len(framed), 8), np.array([len(own) for own in framed]))
    rows = pad_rows([range(len(pool)), [len(pool)]], 2, 6)
    ours = overlaps(texts, rows, np.array([[len(pool)], [0]]))[0, : len(pool), 0]

    frequency, mean = Counter(term for own in pool for term in set(own)), max(np.mean([len(own) for own in pool]), 1)
    idf = {term: math.log(1 + (len(pool) - frequency[term] + 0.5) / (frequency[term] + 0.5)) for term in set(query)}
    rarest, pairs = math.log(1 + len(pool) / 1.5), set(pairwise(query))
    for own, found in zip(pool, ours, strict=True):
        counts, size = Counter(own), max(len(own), 1)
        bm25 = sum(w * counts[t] * 2.5 / (counts[t] + 1.5 * (0.25 + 0.75 * len(own) / mean)) for t, w in idf.items())
        shared, bigrams = sum(idf.get(t, 0) for t in counts), sum(p in pairs for p in pairwise(own))
        expected = [bm25 / rarest, shared / max(sum(idf.values()), 1e-6), shared / rarest / size, bigrams / size]
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_used_sentence_is_known_again_after_it_has_left_the_pool_and_come_back(plus):
    task, params = plus
    used, pools = "bees make honey", [["bees make honey", "the king"], ["tea", "water"], ["a moon", "bees make honey"]]
    turns = [
        Turn(query="", response=said, knowledge=[Passage(sentences=pool)])
        for said, pool in zip([used, "tea", None], pools, strict=True)
    ]
    context, names = context_of(task, params, Dialogue(id="", turns=turns))
    model = task.model.bind({"params": jax.device_put(params)})
    masses = np.exp(jax.jit(lambda own: model.tracker(own, Scores.of(own, True)))(context))[0]
    assert [names[place] for place in masses.argmax(axis=0)[-2:]] == [used, "tea"]
    assert masses[names.index(used), -1] == masses[names.index("a moon"), -2] == 0
    offered = np.flatnonzero(np.exp(jax.jit(model.select)(context)[0][0]))
    assert {names[place] for place in offered} == {*pools[-1], "no_passages_used"}


def test_order_counts_within_a_passage_and_never_across_the_pool(plus):
    task, params = plus
    passages = [Passage(title="tea", sentences=["water", "honey", "bees"]), Passage(sentences=["moon", "king"])]
    (context, names), (other, _) = (
        context_of(task, params, Dialogue(id="", knowledge=own, turns=[Turn(query="tea")]))
        for own in (passages, passages[::-1])
    )
    around = {
        name: [names[n] if n >= 0 else None for n in own]
        for name, own in zip(names, context.neighbours[0], strict=False)
    }
    assert around["bees"] == ["water", "honey", None] and around["moon"] == [None, None, "king"]
    jax.tree.map(np.testing.assert_array_equal, context, other)


def test_before_training_it_answers_with_the_most_similar_sentence_as_it_is_written(plus, dialogues):
    task, params = plus
    wanted = dialogues[0].turns[0].query = "Bees make HONEY, and traders (the king's) carried tea."
    dialogues[0].knowledge[0].sentences.append(wanted)
    prediction = task.predict(devices.replicate(params), dialogues)[0]
    assert prediction.knowledge == prediction.response == wanted


def test_other_dialogues_in_the_same_file_change_nothing(plus, dialogues):
    task, params = plus[0], devices.replicate(plus[1])
    longer = Dialogue(id="long", turns=[Turn(query="tea", response="moon")] * 4)
    assert_same_predictions(task.predict(params, [longer, *dialogues])[4:], task.predict(params, dialogues))


@pytest.mark.parametrize(
    ("reply", "expected"),
    [("i know , the king ' s tea !", "I know, the KING's tea!"), ("", ""), ("moon .", "Moon.")],
)
def test_respelling(encoder, reply, expected):
    known = " ".join(
        encoder.tokenizer.decode(encoder.tokenizer.backend.encode(w, add_special_tokens=False).ids)
        for w in reply.split()
    )
    assert encoder.tokenizer.respell(known, "Take the KING's  tea.") == expected
