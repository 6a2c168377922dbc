"""The searches, on a made-up model whose next token depends on the last two."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgc_jax.config.generation import DecodeConfig
from kgc_jax.decoding.filters import block_repeats, nucleus
from kgc_jax.decoding.search import Search

BOS, EOS, VOCABULARY = 0, 1, 4


def random_model(seed, turns=5, reluctance=1.0):
    logits = 1.5 * np.random.default_rng(seed).standard_normal((turns, VOCABULARY, VOCABULARY, VOCABULARY))
    logits[..., EOS] -= reluctance
    return np.asarray(jax.nn.log_softmax(logits))


def search(model, length=4, seed=0, calls=None, narrowing=False, **settings):
    def step(tables, before_last, last, position):
        if calls is not None:
            jax.debug.callback(lambda: calls.append(len(last)))
        return tables[jnp.arange(len(last)), before_last, last], last

    keys = jax.random.split(jax.random.key(seed), len(model))
    run = Search(DecodeConfig(**settings), BOS, EOS, length, narrowing)
    return np.asarray(run(step, jnp.asarray(model), jnp.full(len(model), BOS), keys)).tolist()


def log_prob(table, reply):
    tokens = [BOS, BOS, *reply]
    return sum(table[tuple(tokens[start : start + 3])] for start in range(len(reply)))


def ended(reply):
    return list(reply[: reply.index(EOS) + 1] if EOS in reply else reply)


def test_greedy_decoding_takes_the_likeliest_token_until_the_end():
    model = random_model(0)
    for table, reply in zip(model, search(model, length=7), strict=True):
        expected = [BOS, BOS]
        for _ in range(7):
            expected.append(EOS if expected[-1] == EOS else table[expected[-2], expected[-1]].argmax())
        assert reply == expected[2:]


@pytest.mark.parametrize("length_penalty", [0.0, 1.0])
def test_a_wide_beam_finds_the_best_reply(length_penalty):
    model = random_model(1)
    replies = [ended(reply) for reply in itertools.product(range(VOCABULARY), repeat=4)]
    best = [max(replies, key=lambda r: log_prob(table, r) / len(r) ** length_penalty) for table in model]
    assert [ended(reply) for reply in search(model, beam_size=64, length_penalty=length_penalty)] == best
    assert best != [ended(reply) for reply in search(model)]


@pytest.mark.parametrize("settings", [{}, {"beam_size": 2}, {"top_p": 0.9}])
def test_decoding_stops_once_every_reply_has_ended(settings):
    calls = []
    assert search(random_model(0, reluctance=-30), 61, calls=calls, **settings) == [[EOS] * 61] * 5
    assert len(calls) == 1


@pytest.mark.parametrize("settings", [{}, {"beam_size": 2, "length_penalty": 0.0}, {"top_p": 0.9}])
def test_narrowing_computes_fewer_rows_and_changes_no_reply(settings):
    model, narrow, wide = random_model(3, turns=50, reluctance=-1.5), [], []
    assert search(model, 12, calls=narrow, narrowing=True, **settings) == search(model, 12, calls=wide, **settings)
    assert len(narrow) == len(wide)
    assert sum(narrow) < 0.7 * sum(wide)


@pytest.mark.parametrize("settings", [{}, {"beam_size": 3}, {"top_p": 0.9}])
def test_blocking_leaves_no_repeated_bigram(settings):
    def repeats(**more):
        replies = map(ended, search(random_model(2, reluctance=9), 12, **settings, **more))
        return any(len(set(itertools.pairwise(reply))) < len(reply) - 1 for reply in replies)

    assert repeats()
    assert not repeats(block_ngrams=2)


@given(st.lists(st.integers(0, 2), min_size=7, max_size=7), st.integers(0, 6), st.integers(1, 4))
def test_exactly_the_repeating_tokens_are_blocked(reply, position, n):
    seen = {tuple(reply[start : start + n]) for start in range(position - n + 1)}
    expected = [(*reply[position - n + 1 : position], token) in seen for token in range(3)]
    assert (
        np.isinf(block_repeats(jnp.zeros((1, 3)), jnp.array([reply]), jnp.array(position), n)[0]).tolist() == expected
    )


@pytest.mark.parametrize(("seed", "top_p"), list(enumerate([0.01, 0.2, 0.5, 0.8, 0.9, 0.99])))
def test_the_nucleus_is_the_fewest_likeliest_tokens_that_reach_top_p(seed, top_p):
    probs = np.random.default_rng(seed).dirichlet(np.ones(9))
    order = np.argsort(-probs)
    expected = order[: np.searchsorted(np.cumsum(probs[order]), top_p) + 1]
    assert set(np.flatnonzero(np.isfinite(nucleus(np.log(probs)[None], top_p)))) == set(expected)


def test_sampling_follows_the_renormalised_nucleus():
    model = np.broadcast_to(np.log([0.5, 0.05, 0.3, 0.15]), (4000, VOCABULARY, VOCABULARY, VOCABULARY))
    replies = np.array(search(model, length=2, top_p=0.7))
    np.testing.assert_allclose(np.bincount(replies.ravel(), minlength=4) / 8000, [0.625, 0, 0.375, 0], atol=0.02)
    assert abs(np.corrcoef(replies.T)[0, 1]) < 0.05
