"""The table, sampling and packing."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgc_jax.data.dialogue import Dialogue, Passage, Turn
from kgc_jax.data.packing import fill_bins, pack, plan_strips, round_up, strip_width
from kgc_jax.data.sampling import sample_pools, shuffle_turns
from kgc_jax.data.table import NONE, build_table
from kgc_jax.data.tokenizer import Texts
from kgc_jax.tasks.generation.batches import training_turns
from tests.helpers import reference_config


def random_texts(lengths):
    return Texts(np.random.default_rng(0).integers(1, 99, (len(lengths), 50)), np.array(lengths))


def test_each_distinct_text_has_one_row(task, dialogues):
    once = task.table(dialogues)
    twice = task.table(dialogues + dialogues)
    assert all(len(np.unique(own.ids, axis=0)) == len(own.ids) for own in (once.knowledge.texts, once.utterances))
    assert len(once.texts.ids) == len(twice.texts.ids)


def test_special_tokens_in_users_text_stay_text(encoder):
    special = encoder.tokenizer.special
    texts = encoder.tokenizer.targets(["tea [SEP] [CLS] [PAD] [unused1] tea"], 61)
    assert not {special.cls, special.sep, special.pad, special.eos} & set(texts.ids[0, : texts.lengths[0] - 1])


def test_a_long_target_loses_its_end_token(encoder):
    texts = encoder.tokenizer.targets(["tea " * 9, "tea"], 5)
    assert (texts.ids == encoder.tokenizer.special.eos).sum(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize(("titles", "read"), [(True, "[CLS] moon [UNK] tea [SEP]"), (False, "[CLS] tea [SEP]")])
def test_a_title_is_read_by_the_encoder_but_is_not_part_of_the_sentence(encoder, titles, read):
    dialogue = Dialogue(
        id="", knowledge=[Passage(title="Moon", sentences=["Tea"])], turns=[Turn(query="", gold=["Tea"])]
    )
    table = build_table([dialogue], encoder.tokenizer, reference_config({"data.titles": titles}).data)
    assert table.sentences[table.gold[0]] == "Tea"
    assert encoder.tokenizer.decode(table.texts.ids[table.sentence_rows[table.gold[0]]].tolist()) == read


def test_negatives_are_uniform_for_each_turn_and_shared_within_a_dialogue(task):
    pools = ["abcdefg", "abcdefg", "efghijklm"]
    turns = [Turn(query="", gold=[pool[0]], knowledge=[Passage(sentences=list(pool))]) for pool in pools]
    table, rng = task.table([Dialogue(id="d", turns=turns)]), np.random.default_rng(0)
    draws = np.array([sample_pools(table, 4, rng) for _ in range(3000)])
    np.testing.assert_array_equal(draws[:, 0], draws[:, 1])
    for turn, pool in enumerate(table.pools):
        shares = np.bincount(draws[:, turn].ravel())[pool] / len(draws)
        np.testing.assert_allclose(shares, np.where(pool == table.gold[turn], 1, 3 / (len(pool) - 1)), atol=0.03)


@pytest.mark.parametrize("keep_dialogues", [False, True])
def test_an_epoch_has_each_turn_with_something_to_learn_once(task, dialogues, keep_dialogues):
    dialogues[0].turns[2].gold = dialogues[0].turns[3].gold = None
    table = task.table(dialogues)
    order = shuffle_turns(table, training_turns(table, task.model.reads), np.random.default_rng(0), keep_dialogues)
    assert sorted(order) == [turn for turn in range(12) if turn != 3] != order.tolist()
    assert (np.count_nonzero(np.diff(table.dialogue[order])) == 3) == keep_dialogues


@given(st.lists(st.integers(2, 50), min_size=1, max_size=80), st.integers(2, 50))
def test_packing_holds_each_text_once_and_whole(lengths, sentence_length):
    texts = random_texts(lengths)
    width = strip_width(texts, sentence_length)
    strips = plan_strips(texts, np.arange(len(lengths)), width)
    packed, rows = pack(texts, strips, len(strips) + 1, width)
    assert sorted(rows[rows != NONE]) == list(range(len(lengths)))
    assert (packed.segments != NONE).sum() == sum(lengths)
    for slot in np.flatnonzero(rows != NONE):
        span = packed.starts[slot] + np.arange(packed.lengths[slot])
        np.testing.assert_array_equal(packed.ids.ravel()[span], texts.ids[rows[slot], : lengths[rows[slot]]])
        np.testing.assert_array_equal(packed.positions.ravel()[span], span - span[0])


def test_packing_leaves_little_padding():
    lengths = np.random.default_rng(0).normal(28, 10, 2000).clip(4, 34).astype(int)
    texts = random_texts(lengths)
    width = strip_width(texts, 34)
    assert lengths.sum() > 0.9 * width * len(plan_strips(texts, np.arange(2000), width))


@given(st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=6), min_size=1), st.integers(1, 7), st.integers(9, 40))
def test_bins_keep_order_limits_and_groups_that_fit(grouped, most_items, most_weight):
    weights = np.concatenate(grouped)
    groups = np.split(np.arange(len(weights)), np.cumsum([len(own) for own in grouped])[:-1])
    bins = fill_bins(groups, weights, most_items, most_weight)
    np.testing.assert_array_equal(np.concatenate(bins), np.arange(len(weights)))
    assert all(len(own) <= most_items and weights[own].sum() <= most_weight for own in bins)
    for group in groups:
        if len(group) <= most_items and weights[group].sum() <= most_weight:
            assert any(set(group) <= set(own) for own in bins)


def test_rounding_up_gives_few_sizes():
    assert [round_up(count) for count in (0, 1, 2, 3, 5, 64, 65)] == [1, 1, 2, 4, 8, 64, 128]
    assert sorted({round_up(count, 4, 4) for count in range(65)}) == [4, 8, 12, 16, 20, 24, 28, 32, 40, 48, 56, 64]
