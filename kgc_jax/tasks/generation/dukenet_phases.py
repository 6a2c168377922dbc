"""DukeNet's schedule: warm-up with the encoder frozen, warm-up with it training, then dual learning."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from kgc_jax.config.generation import GenerationConfig
from kgc_jax.models.generation.dukenet import DukeNet
from kgc_jax.models.generation.dukenet_losses import Loss, Policy, Rollout, joint_loss, warm_up_loss
from kgc_jax.models.generation.inputs import Batch
from kgc_jax.tasks.generation.batches import UnencodedBatch
from kgc_jax.tasks.generation.encodings import Encodings
from kgc_jax.training.phases import Phase
from kgc_jax.training.updates import Params, Update

_TRACKERS = {"prior": ["prior_tracker", "posterior_tracker"], "posterior": ["posterior_tracker"], "none": []}


def dukenet_phases(model: DukeNet, config: GenerationConfig) -> list[Phase]:
    mle, dual, selectors = config.mle, config.dual, [*_TRACKERS[config.model.tracker], "shifter"]

    def likelihood(name: str, objective: Callable[[DukeNet, Batch], Loss], rates: dict[str, float]) -> Update:
        def loss(params: Params, batch: Batch | UnencodedBatch, key: PRNGKeyArray, _: Any) -> Loss:
            bound = model.bind({"params": params}, rngs={"dropout": key})
            if isinstance(batch, UnencodedBatch):
                batch = batch.rows.look_up(Encodings.of(batch.texts, *bound.encode(batch.texts)), config)
            return objective(bound, batch)

        return Update(name, loss, rates, config.clip_norm)

    def reinforce(module: str, policy: Policy) -> Update:
        def survey(params: Params, batch: Batch, key: PRNGKeyArray) -> Rollout:
            def in_whole_batch(own: Array) -> Array:
                return jnp.zeros(dual.batch_size, own.dtype).at[batch.labels.slot].add(own)

            return jax.tree.map(in_whole_batch, policy.roll_out(model.bind({"params": params}), batch, key))

        def loss(params: Params, batch: Batch, _: PRNGKeyArray, whole: Rollout) -> Loss:
            return policy.loss(model.bind({"params": params}), batch, whole)

        return Update(f"{module}_policy", loss, {module: dual.selector_rate}, config.clip_norm, survey)

    rates = dict.fromkeys(selectors, mle.selector_rate) | {"decoder": mle.decoder_rate}
    frozen = likelihood("mle", warm_up_loss, rates)
    tuned = likelihood("mle", warm_up_loss, rates | {"encoder": mle.encoder_rate})
    dual_updates = [
        reinforce("shifter", Policy(shifts=True)),
        reinforce("posterior_tracker", Policy(shifts=False)),
        likelihood(
            "joint",
            functools.partial(joint_loss, likelihood_weight=dual.likelihood_weight),
            dict.fromkeys(selectors, dual.selector_rate) | {"decoder": dual.decoder_rate},
        ),
    ]
    thaw = min(mle.frozen_epochs, mle.epochs) + 1
    return [
        Phase("mle", range(1, thaw), mle.batch_size, frozen=True, updates=[frozen]),
        Phase("mle", range(thaw, mle.epochs + 1), mle.tuned_batch_size, frozen=False, updates=[tuned]),
        Phase("dual", range(1, dual.epochs + 1), dual.batch_size, frozen=True, updates=dual_updates),
    ]
