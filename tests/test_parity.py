"""Against the authors' code, through the batches, updates and commands that training and evaluation use."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kgc_jax.cli.main import main
from kgc_jax.models.generation import dukenet_losses
from kgc_jax.models.generation.dukenet_losses import Policy
from kgc_jax.tasks.generation.task import GenerationTask
from tests.helpers import EXPECTED, REFERENCE, flat, gradients, micro_batches, read_lines, reference_config, whole_batch

TURNS = EXPECTED["turns"]
CUTS = pytest.mark.parametrize("micro_batch_size", [64, 5])


def norms(grads):
    if "encoder" in grads:
        encoder = grads.pop("encoder")
        grads |= {"embeddings": encoder["embeddings"], "encoder_layers": encoder["layers"]}
    return {module: np.linalg.norm(flat(tree)) for module, tree in grads.items()}


def position(table, pool, text):
    return [table.sentences[candidate] for candidate in pool].index(text)


def before(table, turn):
    return table.pools[turn - 1] if TURNS[turn]["turn"] else [table.no_knowledge]


def turns_of(table, labels):
    return [(row, table.identity.tolist().index(labels.identity[row])) for row in np.flatnonzero(labels.has_both.mask)]


def force_samples(monkeypatch, table, shifts):
    """Make the policy draw the sentences that the authors' run drew."""
    samples = [
        position(table, table.pools[turn], own["dual"]["shifter_sample"])
        if shifts
        else position(table, before(table, turn), own["dual"]["posterior_sample"])
        for turn, own in enumerate(TURNS)
    ]

    def draw(log_probs, labels, key):
        return jnp.array(samples)[(labels.identity[:, None] == table.identity).argmax(axis=1)]

    monkeypatch.setattr(dukenet_losses, "draw", draw)


def test_token_ids(task, dialogues):
    table = task.table(dialogues)

    def ids(texts, row):
        return texts.ids[row, : texts.lengths[row]].tolist()

    for turn, expected in enumerate(TURNS):
        assert ids(table.texts, table.query_rows[turn]) == expected["query_ids"]
        assert ids(table.texts, table.sentence_rows[table.gold[turn]]) == expected["gold_ids"]
        assert ids(table.targets, turn) == expected["response_ids"]


def test_teacher_forced_log_probabilities(task, weights, params, dialogues):
    table, model, seen = task.table(dialogues), task.model.bind({"params": weights}), 0
    for batch in micro_batches(whole_batch(task, task.phases[0], params, dialogues)):
        heads = {
            "prior": model.prior(batch.context),
            "posterior": model.posterior(batch.context, batch.labels.shifted),
            "shifter": model.shift(batch.context, batch.labels.tracked),
        }
        tokens = jax.jit(model.score)(batch.memories, batch.targets)
        for row, turn in turns_of(table, batch.labels):
            expected = TURNS[turn]["teacher_forced"]
            for name, log_probs in heads.items():
                pool = table.pools[turn] if name == "shifter" else before(table, turn)
                ours = {table.sentences[candidate]: float(log_probs[row, i]) for i, candidate in enumerate(pool)}
                assert ours == pytest.approx(expected[name], abs=1e-4)
            own = batch.targets.mask & (batch.targets.layout.turn == row)
            np.testing.assert_allclose(tokens[own], expected["response"], atol=1e-4)
            seen += 1
    assert seen == len(TURNS)


@CUTS
@pytest.mark.parametrize("frozen", [True, False])
def test_warm_up_losses_and_gradients(encoder, params, dialogues, frozen, micro_batch_size):
    task = GenerationTask(reference_config({"micro_batch_size": micro_batch_size}), encoder)
    phase = task.phases[0 if frozen else 1]
    grads, logs = gradients(phase.updates[0], params, whole_batch(task, phase, params, dialogues))

    losses, expected = EXPECTED["warm_up"]["losses"], dict(EXPECTED["warm_up"]["gradient_norms"])
    if frozen:
        del expected["embeddings"], expected["encoder_layers"]
    assert logs == pytest.approx(losses | {"loss": sum(losses.values())}, abs=1e-4)
    assert norms(grads) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("shifts", "name"), [(True, "shifter_reward"), (False, "posterior_reward")])
def test_rewards(monkeypatch, task, weights, params, dialogues, shifts, name):
    table, rewards = task.table(dialogues), {}
    force_samples(monkeypatch, table, shifts)
    for batch in micro_batches(whole_batch(task, task.phases[2], params, dialogues)):
        rollout = Policy(shifts).roll_out(task.model.bind({"params": weights}), batch, jax.random.key(0))
        rewards |= {turn: float(rollout.reward[row]) for row, turn in turns_of(table, batch.labels)}
    assert rewards == pytest.approx({turn: own["dual"][name] for turn, own in enumerate(TURNS)}, abs=1e-4)


@CUTS
@pytest.mark.parametrize(("number", "name"), list(enumerate(["shifter_policy", "posterior_policy", "joint"])))
def test_dual_losses_and_gradients(monkeypatch, encoder, params, dialogues, number, name, micro_batch_size):
    task = GenerationTask(reference_config({"micro_batch_size": micro_batch_size}), encoder)
    force_samples(monkeypatch, task.table(dialogues), shifts=number == 0)
    phase = task.phases[2]
    grads, logs = gradients(phase.updates[number], params, whole_batch(task, phase, params, dialogues))

    expected = EXPECTED["dual"][name]
    assert logs["loss"] == pytest.approx(expected["loss"], abs=1e-4)
    assert norms(grads) == pytest.approx(expected["gradient_norms"], rel=1e-3)
    if name == "joint":
        assert logs["kl"] == pytest.approx(expected["kl"], abs=1e-4)


def test_an_imported_checkpoint_chooses_and_replies_as_the_authors_model(tmp_path):
    workdir = f"--workdir={tmp_path / 'imported'}"
    weights, encoder = REFERENCE / "weights.safetensors", REFERENCE / "encoder"
    assert main(["import", f"--weights={weights}", f"--encoder={encoder}", workdir]) == 0
    assert main(["eval", workdir, f"--data={REFERENCE / 'dialogues.jsonl'}", f"--out={tmp_path}"]) == 0

    for ours, turn in zip(read_lines(tmp_path / "predictions.jsonl"), TURNS, strict=True):
        place = {"dialogue": turn["dialogue"], "turn": turn["turn"]}
        assert 0 < ours.pop("tracked_probability") <= 1  # The authors' code does not report it.
        assert ours == pytest.approx(place | turn["inference"], abs=1e-4)
