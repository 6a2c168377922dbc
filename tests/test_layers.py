import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgc_jax.config.files import load_config
from kgc_jax.data.packing import pack
from kgc_jax.layers.bert import Bert, BertConfig
from kgc_jax.layers.copy import Mixture
from kgc_jax.layers.elementwise import dropout
from kgc_jax.layers.linear import matmul
from kgc_jax.layers.recurrent import recur
from kgc_jax.layers.scorer import Pool, PoolScorer
from kgc_jax.models.generation.dukenet import DukeNet
from kgc_jax.pretrained.encoder import Encoder
from kgc_jax.tasks.generation.task import GenerationTask
from tests.helpers import flat, micro_batches, whole_batch


def test_the_cache_holds_what_each_text_gives_alone(task, weights, params, dialogues):
    table = task.table(dialogues)
    rows = np.arange(len(table.texts.lengths))
    cache = task.predictor.encoder(params, table.texts, rows, rows[::2])
    encode = jax.jit(lambda texts: task.model.apply({"params": weights}, texts, method=DukeNet.encode))
    for row in rows:
        states, pooled = encode(pack(table.texts, [[row]], 1, 64)[0])
        np.testing.assert_allclose(cache.pooled[row], pooled[0], atol=1e-5)
        if row % 2 == 0:
            memory, length = cache.memory(rows[[row]], 50), table.texts.lengths[row]
            np.testing.assert_allclose(memory.states[memory.mask], states[:length], atol=1e-4)
            np.testing.assert_array_equal(memory.ids[memory.mask], table.texts.ids[row, :length])


def test_decoding_with_a_cache_equals_recomputing_the_prefix(task, weights, params, dialogues):
    batch = next(micro_batches(whole_batch(task, task.phases[0], params, dialogues)))
    model, targets = task.model.bind({"params": jax.device_put(weights)}), batch.targets
    recomputed = jax.jit(model.score)(batch.memories, targets)

    step, (sources, cache) = jax.jit(model.next_token), model.start_reply(batch.memories, 61)
    for position in range(targets.layout.column.max() + 1):
        log_probs, cache = step(sources, cache, targets.inputs[targets.layout.grid[:, position]], position)
        here = targets.mask & (targets.layout.column == position)
        cached = np.asarray(log_probs)[targets.layout.turn[here], targets.outputs[here]]
        np.testing.assert_allclose(cached, np.asarray(recomputed)[here], atol=1e-5)


def test_gathered_copy_probabilities_equal_the_dense_ones():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.ones(6), size=3).astype(np.float32)
    logits, ids = rng.standard_normal((3, 4), np.float32), rng.integers(4, size=(3, 5))
    mixture = Mixture(shares[:, 0], logits, shares[:, 1:], ids)
    dense = shares[:, :1] * jax.nn.softmax(logits) + np.einsum("ts,tsv->tv", shares[:, 1:], np.eye(4)[ids])
    np.testing.assert_allclose(np.exp(mixture.log_probs()), dense, atol=1e-6)
    for token in range(4):
        np.testing.assert_allclose(np.exp(mixture.log_prob(jnp.full(3, token))), dense[:, token], atol=1e-6)


def test_masking_a_sentence_equals_removing_it():
    rng = np.random.default_rng(0)
    states, vectors = list(rng.standard_normal((2, 3, 8), np.float32)), rng.standard_normal((3, 5, 8), np.float32)
    masked, removed = Pool(vectors, np.tile(np.arange(5) < 4, (3, 1))), Pool(vectors[:, :4], np.ones((3, 4), bool))
    variables = PoolScorer().init(jax.random.key(0), states, masked)
    scores = [PoolScorer().apply(variables, states, pool) for pool in (masked, removed)]
    np.testing.assert_allclose(scores[0][:, :4], scores[1], atol=1e-5)


@pytest.mark.parametrize("similar_to", [0, 1])
def test_a_similarity_start_scores_by_one_states_dot_product(similar_to):
    rng = np.random.default_rng(0)
    states = list(0.2 * rng.standard_normal((3, 2, 8), np.float32))
    pool = Pool(rng.standard_normal((2, 5, 8), np.float32), np.ones((2, 5), bool))
    scores, _ = PoolScorer(similar_to).init_with_output(jax.random.key(0), states, pool)
    expected = jax.nn.log_softmax(16 * np.einsum("bd,bpd->bp", states[similar_to], pool.vectors))
    np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_the_papers_model_has_the_authors_number_of_parameters(encoder):
    task = GenerationTask(load_config("dukenet"), Encoder(BertConfig(30522, 768, 12, 12, 3072), encoder.tokenizer))
    ours = sum(leaf.size for leaf in jax.tree.leaves(task.param_shapes))
    without_effect = (768 * 768 + 768) + 2 * 768 + 3 * 768  # BERT's pooler, a LayerNorm, the sentence-side biases.
    assert round((ours + without_effect) / 1e6, 2) == 183.75


@pytest.mark.parametrize("shapes", [((3, 5, 8), (8, 16)), ((7, 16), (16, 1)), ((1, 8), (8, 4)), ((2, 3, 8), (2, 8, 5))])
def test_a_rounded_product_has_the_gradients_of_an_exact_one(shapes):
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal(shape, np.float32) for shape in shapes)
    ours, exact = (
        jax.jit(jax.grad(lambda a, b, dtype=dtype: jnp.square(matmul(a, b, dtype)).sum(), (0, 1)))(a, b)
        for dtype in (jnp.bfloat16, jnp.float32)
    )
    assert 0 < np.abs(flat(ours) - flat(exact)).max() < 0.02 * np.abs(flat(exact)).max()


@settings(max_examples=15)
@given(st.sampled_from([(), (1,), (2, 3)]), *[st.sampled_from([1, 2, 5, 33, 130])] * 3)
def test_a_rounded_product_of_small_integers_is_exact_at_any_shape(batch, rows, inner, columns):
    rng, shapes = np.random.default_rng(0), [(rows, inner), (inner, columns), (rows, columns)]
    a, b, weights = (rng.integers(-3, 4, (*batch, *shape)).astype(np.float32) for shape in shapes)

    def both_ways(a, b, weights):
        product, pull_back = jax.vjp(functools.partial(matmul, dtype=jnp.bfloat16), a, b)
        return product, *pull_back(weights)

    expected = a @ b, weights @ b.swapaxes(-1, -2), a.swapaxes(-1, -2) @ weights
    # Compared in JAX, which can misread a result that is stored in columns where NumPy does not.
    assert all(map(jnp.array_equal, jax.jit(both_ways)(a, b, weights), expected))


def test_a_recurrence_has_the_gradients_of_a_plain_loop():
    def step(state, gates, own, shared):
        return state[0] + own * gates, jnp.tanh(shared * state[0] + gates)

    def plain(kernel, state, offsets, inputs, shared):
        outputs = []
        for offset, own in zip(offsets, inputs, strict=True):
            state = step(state, state[1] @ kernel + offset, own, shared)
            outputs.append(state[1])
        return jnp.stack(outputs)

    def gradients(run):
        return flat(jax.jit(jax.grad(lambda given: jnp.sin(run(*given)).sum()))((kernel, (cell, output), *rest)))

    rng, shapes = np.random.default_rng(0), [(3, 3), (2, 3), (2, 3), (4, 2, 3), (4, 2, 1), (3,)]
    kernel, cell, output, *rest = (rng.standard_normal(shape, np.float32) for shape in shapes)
    np.testing.assert_allclose(gradients(functools.partial(recur, step, jnp.float32)), gradients(plain), atol=1e-4)


def test_bert_in_bfloat16_has_much_the_same_gradients(task, weights, dialogues):
    texts = pack(task.table(dialogues).texts, [[0, 1], [2, 3]], 2, 128)[0]

    def gradients(dtype):
        bert = Bert(task.model.bert, 0.0, dtype)
        return flat(jax.jit(jax.grad(lambda own: jnp.sin(9 * bert.apply({"params": own}, texts)[1]).sum()))(encoder))

    encoder = weights["encoder"]
    ours, exact = gradients(jnp.bfloat16), gradients(jnp.float32)
    assert 0 < np.linalg.norm(ours - exact) < 0.05 * np.linalg.norm(exact)


def test_dropout_keeps_its_share_of_elements_each_on_its_own():
    class Dropped(nn.Module):
        @nn.compact
        def __call__(self, x):
            return dropout(x, 0.25), dropout(x, 0.25)

    first, second = Dropped().apply({}, jnp.ones((512, 512)), rngs={"dropout": jax.random.key(0)})
    assert set(np.unique(first)) == {0, np.float32(4 / 3)} and abs(first.mean() - 1) < 0.005
    for other in (second, np.roll(first, 1, axis=0), np.roll(first, 1, axis=1), np.roll(first, 128, axis=0)):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.01
