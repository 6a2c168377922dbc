"""The mechanics of both phases."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgc_jax.config.schema import AdamConfig
from kgc_jax.models.generation.dukenet_losses import standardise
from kgc_jax.tasks.generation.task import GenerationTask, GenerationTraining
from kgc_jax.training import devices
from kgc_jax.training.optimizers import adam
from kgc_jax.training.updates import Update
from tests.helpers import EXPECTED, flat, gradients, micro_batches, reference_config, whole_batch

HEADS = {"prior_tracker", "posterior_tracker", "shifter", "decoder"}


@pytest.mark.parametrize(
    ("phase", "number", "moves"),
    [(0, 0, HEADS), (1, 0, HEADS | {"encoder"}), (2, 0, {"shifter"}), (2, 1, {"posterior_tracker"}), (2, 2, HEADS)],
)
def test_each_update_moves_only_its_own_modules(task, weights, params, dialogues, phase, number, moves):
    phase = task.phases[phase]
    update, rounds = phase.updates[number], whole_batch(task, phase, params, dialogues)
    state = phase.start_optimizers(params, {})[update.name]
    after, state, _ = update.apply(params, state, *update.gradients(params, rounds, (0, 1, 0)))
    after = devices.unreplicate(after)
    assert {module for module in weights if (flat(after[module]) != flat(weights[module])).any()} == moves
    assert set(state) == moves


def test_an_update_is_clipped_adam_on_the_whole_batch():
    rng = np.random.default_rng(0)
    start = {"a": rng.standard_normal(3, np.float32), "b": rng.standard_normal(2, np.float32)}

    def loss(params, x):
        return jnp.square(x @ jnp.concatenate([params["a"], params["b"]])).sum()

    update = Update("test", lambda p, x, *_: (loss(p, x), {}), {"a": 0.1, "b": 0.1}, clip_norm=0.4)
    ours = devices.replicate(start)
    state = devices.replicate({module: update.optimizer(module).init(start[module]) for module in start})
    optimizer = optax.chain(optax.clip_by_global_norm(0.4), optax.adam(0.1))
    theirs, their_state, grads = start, optimizer.init(start), None
    for scale in (5, 0.01, 1):
        data = scale * rng.standard_normal((2, devices.count(), 4, 5), np.float32)
        grads, logs = update.gradients(ours, [devices.shard(list(x)) for x in data], (0,), grads)
        ours, state, _ = update.apply(ours, state, grads, logs)
        change, their_state = optimizer.update(jax.grad(loss)(theirs, data), their_state)
        theirs = optax.apply_updates(theirs, change)
    np.testing.assert_allclose(flat(devices.unreplicate(ours)), flat(theirs), rtol=1e-4)


def test_adam_carries_on_when_the_encoder_thaws_and_starts_anew_in_the_dual_phase(task, params):
    frozen, tuned, dual = task.phases
    used = jax.tree.map(jnp.ones_like, frozen.start_optimizers(params, {}))

    def carried(state):
        return {module for modules in state.values() for module, own in modules.items() if flat(own).any()}

    assert carried(tuned.start_optimizers(params, used)) == HEADS
    assert carried(dual.start_optimizers(params, used)) == set()


@pytest.mark.parametrize("shifts", [True, False])
def test_the_sampled_gradient_agrees_in_expectation_with_the_enumerated_one(
    encoder, weights, params, dialogues, shifts
):
    task = GenerationTask(reference_config({"dual.batch_size": 3}), encoder)
    phase, module = task.phases[2], "shifter" if shifts else "posterior_tracker"
    rounds = whole_batch(task, phase, params, dialogues[2:3])
    parts = list(micro_batches(rounds))
    context, labels = jax.tree.map(
        lambda *x: np.hstack(x) if x[0].ndim < 2 else np.vstack(x), *((p.context, p.labels) for p in parts)
    )
    start = labels.tracked if shifts else labels.shifted

    def heads(own):
        model = task.model.bind({"params": weights | {module: own}})
        act, judge = (model.shift, model.posterior) if shifts else (model.posterior, model.shift)
        return act(context, start), judge

    log_probs, judge = heads(weights[module])
    turns, options = np.flatnonzero(labels.has_both.mask), range(log_probs.shape[1])
    rewards = np.stack(
        [judge(context, np.full(len(start), option))[np.arange(len(start)), start] for option in options], 1
    )
    credit = np.zeros(log_probs.shape)  # The expected advantage that each log-probability is weighted with.
    for outcome in itertools.product(options, repeat=len(turns)):
        reward, chance = rewards[turns, outcome], np.exp(np.asarray(log_probs)[turns, outcome]).prod()
        if chance:
            credit[turns, outcome] += chance * (reward - reward.mean()) / reward.std(ddof=1)
    exact = flat(jax.grad(lambda own: -(credit * heads(own)[0]).sum(where=credit != 0) / len(turns))(weights[module]))

    @jax.jit
    @jax.grad
    def sampled(own, key):
        update, current = phase.updates[0 if shifts else 1], weights | {module: own}

        def loss(key):
            whole = jax.tree.map(lambda *each: sum(each), *(update.survey(current, part, key) for part in parts))
            return sum(update.loss(current, part, key, whole)[0] for part in parts)

        return jax.vmap(loss)(jax.random.split(key, 20_000)).mean()

    parts = jax.device_put(parts)
    means = np.stack([flat(sampled(weights[module], jax.random.key(seed))) for seed in range(30)])
    noise = np.sqrt(means.var(axis=0, ddof=1).sum() / len(means))
    assert np.linalg.norm(means.mean(axis=0) - exact) < 3 * noise < 0.1 * np.linalg.norm(exact)


def test_samples_follow_the_turn_and_not_the_micro_batch(encoder, params, dialogues):
    results = []
    for size in (64, 5):
        task = GenerationTask(reference_config({"micro_batch_size": size}), encoder)
        rounds = whole_batch(task, task.phases[2], params, dialogues)
        results.append(flat(gradients(task.phases[2].updates[0], params, rounds)))
    np.testing.assert_allclose(*results, atol=1e-5)


@given(st.floats(-50, 0, width=32), st.integers(1, 64))
def test_equal_rewards_give_no_advantage(reward, turns):
    mask = np.arange(64) < turns
    assert not standardise(jnp.where(mask, reward, 7.0), mask).any()


def test_dropout_follows_the_step_and_remat_changes_nothing(encoder, params, dialogues):
    def run(remat, seed):
        rounds = whole_batch(tasks[remat], tasks[remat].phases[1], params, dialogues)
        return flat(gradients(tasks[remat].phases[1].updates[0], params, rounds, seed))

    tasks = [GenerationTask(reference_config({"model.dropout": 0.1, "remat": r}), encoder) for r in (False, True)]
    np.testing.assert_allclose(run(True, 0), run(False, 0), atol=1e-4)
    assert np.abs(run(False, 1) - run(False, 0)).max() > 0.01


@pytest.mark.parametrize("phase", [0, 1])
def test_an_unlabelled_turn_leaves_only_the_losses_that_need_its_label(task, params, dialogues, phase):
    golds = [turn.right_choices[0] for dialogue in dialogues for turn in dialogue.turns]
    dialogues[2].turns[1].gold, dialogues[0].turns[3].response = None, None
    unlabelled, follower, silent = 9, 10, 3
    turns = [turn["teacher_forced"] for turn in EXPECTED["turns"]]
    tracked = [golds[n - 1] if own["turn"] else "no_passages_used" for n, own in enumerate(EXPECTED["turns"])]
    # The turn after the unlabelled one is shifted from the prior's choice, as at test time.
    at_test_time = EXPECTED["turns"][follower]["inference"]
    assert at_test_time["knowledge"] == golds[follower]
    turns[follower] = turns[follower] | {"shifter": {golds[follower]: np.log(at_test_time["probability"])}}

    def mean(head, labels, without):
        return -np.mean([own[head][labels[n]] for n, own in enumerate(turns) if n not in without])

    tokens = [value for n, own in enumerate(turns) if n not in (unlabelled, silent) for value in own["response"]]
    expected = {
        "prior": mean("prior", tracked, [follower]),
        "posterior": mean("posterior", tracked, [unlabelled, follower]),
        "shifter": mean("shifter", golds, [unlabelled]),
        "generation": -np.mean(tokens),
    }
    rounds = whole_batch(task, task.phases[phase], params, dialogues)
    _, logs = gradients(task.phases[phase].updates[0], params, rounds)
    assert logs == pytest.approx(expected | {"loss": sum(expected.values())}, abs=1e-4)


def test_a_batch_in_which_no_turn_has_both_labels_gives_the_policies_no_gradient(task, params, dialogues):
    for dialogue in dialogues:
        for turn in dialogue.turns[::2]:
            turn.gold = None
    rounds = whole_batch(task, task.phases[2], params, dialogues)
    shifter, posterior, joint = (flat(gradients(update, params, rounds)) for update in task.phases[2].updates)
    assert not shifter.any() and not posterior.any()
    assert joint.any() and np.isfinite(joint).all()


def test_the_cache_is_rebuilt_after_the_encoder_has_trained(task, weights, params, dialogues):
    other = devices.replicate(weights | {"encoder": jax.tree.map(lambda x: 0.9 * x, weights["encoder"])})
    used, fresh = (GenerationTraining(task, task.table(dialogues), dialogues) for _ in range(2))

    def first_batch(training, phase, params):
        return flat(training.epoch(task.phases[phase], params, np.random.default_rng(0))[0]())

    first_batch(used, 0, params)
    stale = used.validate(params)
    first_batch(used, 1, params)
    assert used.validate(other) == fresh.validate(other) != stale
    np.testing.assert_array_equal(first_batch(used, 2, other), first_batch(fresh, 2, other))


def test_data_without_responses_trains_the_choice_alone(task, params, dialogues):
    for dialogue in dialogues:
        for turn in dialogue.turns:
            turn.response = None
    grads, _ = gradients(task.phases[0].updates[0], params, whole_batch(task, task.phases[0], params, dialogues))
    assert {module for module, own in grads.items() if flat(own).any()} == HEADS - {"decoder"}


def test_one_huge_pool_does_not_widen_training_batches(task, params, dialogues):
    dialogues[3].knowledge[0].sentences += [f"tea {number}" for number in range(5000)]
    rounds = whole_batch(task, task.phases[0], params, dialogues)
    assert {part.context.pool.mask.shape[1] for part in micro_batches(rounds)} == {32}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"warm_up_steps": 2, "decay": "sqrt"}, [0.5, 1, (2 / 3) ** 0.5, 0.5**0.5]),
        ({"decay": "linear"}, [1, 0.75, 0.5, 0.25]),
    ],
)
def test_the_rate_follows_its_schedule(settings, expected):
    optimizer = adam(AdamConfig(**settings), 4, 1.0)
    state = optimizer.init(0.0)
    for rate in expected:  # Under a steady gradient, Adam's step is its rate.
        change, state = optimizer.update(jnp.ones(()), state)
        assert change == pytest.approx(-rate, rel=1e-3)
