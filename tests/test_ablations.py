import numpy as np
import pytest

from kgc_jax.config.files import load_config
from kgc_jax.config.keys import override
from kgc_jax.errors import UserError
from kgc_jax.models.generation.dukenet_losses import joint_loss
from kgc_jax.tasks.generation.task import GenerationTask
from kgc_jax.training import devices
from tests.helpers import TINY, micro_batches, whole_batch


def ablated(variant, encoder):
    return GenerationTask(override(load_config(f"dukenet:{variant}"), TINY), encoder)


@pytest.mark.parametrize("variant", ["no_dual", "no_tracking"])
def test_an_ablation_and_a_size_combine_in_either_order(variant):
    assert load_config(f"dukenet:{variant},small") == load_config(f"dukenet:small,{variant}")
    assert load_config(f"dukenet:{variant},small").dual.epochs == 0


def test_without_the_prior_the_posterior_tracks_and_there_is_no_kl(task, encoder, weights, params, dialogues):
    own, kept = ablated("no_prior", encoder), {name: tree for name, tree in weights.items() if name != "prior_tracker"}
    assert own.param_shapes.keys() == kept.keys() == own.phases[1].updates[0].rates.keys()
    batch = next(micro_batches(whole_batch(task, task.phases[0], params, dialogues)))
    model, context = own.model.bind({"params": kept}), batch.context
    loss, parts = joint_loss(model, batch, 0.5)
    assert parts.keys() == {"posterior", "shifter", "generation"}
    assert loss == pytest.approx(sum(model.terms(batch).values()) / 2)

    blank = context._replace(pool=context.pool._replace(vectors=0 * context.pool.vectors))
    expected = task.model.bind({"params": weights}).posterior(blank, batch.labels.shifted).argmax(axis=-1)
    np.testing.assert_array_equal(model.choose(context).tracked, expected)


def test_without_tracking_nothing_tracked_is_reported(encoder, weights, dialogues):
    own = ablated("no_tracking", encoder)
    assert own.param_shapes.keys() == {"encoder", "shifter", "decoder"} == own.phases[1].updates[0].rates.keys()
    # The posterior's weights fit: like this shifter, it reads three vectors.
    params = {"encoder": weights["encoder"], "decoder": weights["decoder"], "shifter": weights["posterior_tracker"]}
    predictions, scores = own.evaluate(devices.replicate(params), dialogues)
    assert {prediction.tracked for prediction in predictions} == {None}
    assert "hit@1" in scores and "tracker_hit@1" not in scores
    with pytest.raises(UserError, match=r"^model.tracker=none .* dual.epochs=0"):
        override(own.config, {"dual.epochs": 1})
