"""A model's schedule: maximum likelihood with the encoder frozen and then training, and DukeNet's dual learning."""

import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from kgc_jax.config.generation import GenerationConfig
from kgc_jax.models.generation.dukenet import DukeNet
from kgc_jax.models.generation.dukenet_losses import Policy, Rollout, joint_loss
from kgc_jax.models.generation.generator import Generator, Loss, total
from kgc_jax.models.generation.inputs import Batch
from kgc_jax.tasks.generation.batches import UnencodedBatch
from kgc_jax.tasks.generation.encodings import Encodings, look_up
from kgc_jax.training.optimizers import adam
from kgc_jax.training.phases import Phase
from kgc_jax.training.updates import Params, Update


def schedule(model: Generator, config: GenerationConfig, modules: Iterable[str], examples: int) -> list[Phase]:
    """`modules` are the model's trainable ones, and `examples` how many its training data holds."""
    mle, reads, stages = config.mle, model.reads, model.stages()
    if not reads.dialogue:
        return []
    by_part = {"encoder": mle.encoder_rate, "words": mle.encoder_rate, "decoder": mle.decoder_rate}
    rates = {module: by_part.get(module.rpartition("_")[2], mle.selector_rate) for module in modules}
    heads = {module: rate for module, rate in rates.items() if module != "encoder"}
    thaw = min(mle.frozen_epochs, mle.epochs) + 1 if reads.encoder == "pretrained" else 1
    tuned_size = mle.tuned_batch_size if reads.encoder == "pretrained" else mle.batch_size
    steps = (thaw - 1) * -(-examples // mle.batch_size) + (mle.epochs + 1 - thaw) * -(-examples // tuned_size)

    def phase(epochs: range, frozen: bool) -> Phase:
        method = stages[max(first for first in stages if first <= epochs.start)]
        loss = _loss(model, lambda bound, batch: total(getattr(bound, method)(batch)))
        optimizer = functools.partial(adam, mle, steps)
        update = Update("mle", loss, heads if frozen else rates, config.clip_norm, adam=optimizer)
        return Phase(
            "mle", epochs, mle.batch_size if frozen else tuned_size, [update], frozen if reads.encoder else None
        )

    def spans(start: int, stop: int) -> Iterable[range]:
        return itertools.starmap(range, itertools.pairwise([start, *(e for e in stages if start < e < stop), stop]))

    phases = [phase(own, True) for own in spans(1, thaw)] + [phase(own, False) for own in spans(thaw, mle.epochs + 1)]
    return [*phases, _dual_phase(model, config, heads)] if isinstance(model, DukeNet) else phases


def _loss(model: Generator, objective: Callable[[Any, Batch], Loss]) -> Callable[..., Loss]:
    def loss(params: Params, batch: Batch | UnencodedBatch, key: PRNGKeyArray, _: Any) -> Loss:
        bound = model.bind({"params": params}, rngs={"dropout": key})
        if isinstance(batch, UnencodedBatch):
            batch = look_up(batch.rows, Encodings.of(batch.texts, *bound.encode(batch.texts)))
        return objective(bound, batch)

    return loss


def _dual_phase(model: DukeNet, config: GenerationConfig, heads: Iterable[str]) -> Phase:
    dual = config.dual

    def reinforce(module: str, policy: Policy) -> Update:
        def survey(params: Params, batch: Batch, key: PRNGKeyArray) -> Rollout:
            def in_whole_batch(own: Array) -> Array:
                return jnp.zeros(dual.batch_size, own.dtype).at[batch.labels.slot].add(own)

            return jax.tree.map(in_whole_batch, policy.roll_out(model.bind({"params": params}), batch, key))

        def loss(params: Params, batch: Batch, _: PRNGKeyArray, whole: Rollout) -> Loss:
            return policy.loss(model.bind({"params": params}), batch, whole)

        return Update(f"{module}_policy", loss, {module: dual.selector_rate}, config.clip_norm, survey)

    rates = dict.fromkeys(heads, dual.selector_rate) | {"decoder": dual.decoder_rate}
    joint = _loss(model, functools.partial(joint_loss, likelihood_weight=dual.likelihood_weight))
    updates = [reinforce("shifter", Policy(shifts=True)), reinforce("posterior_tracker", Policy(shifts=False))]
    updates.append(Update("joint", joint, rates, config.clip_norm))
    return Phase("dual", range(1, dual.epochs + 1), dual.batch_size, updates, frozen=True)
