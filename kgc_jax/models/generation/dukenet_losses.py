"""The dual phase's objectives. Each takes a model with its parameters bound, and returns a micro-batch's share."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from kgc_jax.layers.scorer import divergence, pick
from kgc_jax.models.generation.dukenet import DukeNet
from kgc_jax.models.generation.generator import Loss, total
from kgc_jax.models.generation.inputs import Batch, Labels, LogProbs


def joint_loss(model: DukeNet, batch: Batch, likelihood_weight: float) -> Loss:
    """The dual phase's third update: the prior learns from the posterior alone (Eq. 15-16)."""
    likelihood, parts = total(model.likelihoods(batch))
    likelihood *= likelihood_weight
    if model.config.tracker != "prior":
        return likelihood, parts
    teacher = jax.lax.stop_gradient(model.posterior(batch.context, batch.labels.shifted))
    kl = batch.labels.has_shifted.mean(divergence(teacher, model.prior(batch.context)))
    return kl + likelihood, {"kl": kl, **parts}


class Rollout(NamedTuple):
    sample: Int[Array, " turns"]
    reward: Float[Array, " turns"]
    played: Int[Array, " turns"]  # 1 for a turn with both labels, else 0.


class Policy(NamedTuple):
    """One direction of the dual game (Eq. 13-14): a head samples a sentence from the other's gold one,
    and is rewarded by how well the other head then recovers that gold sentence."""

    shifts: bool  # The shifter acts and the posterior tracker judges; or the other way round.

    def roll_out(self, model: DukeNet, batch: Batch, key: PRNGKeyArray) -> Rollout:
        sample = draw(self._act(model, batch), batch.labels, key)
        judge = model.posterior if self.shifts else model.shift
        rollout = Rollout(sample, pick(judge(batch.context, sample), self._start(batch.labels)), jnp.ones_like(sample))
        return jax.tree.map(lambda values: jnp.where(batch.labels.has_both.mask, values, 0), rollout)

    def loss(self, model: DukeNet, batch: Batch, whole: Rollout) -> Loss:
        """REINFORCE, given the rollouts of the whole batch, over which rewards are standardised."""
        labels = batch.labels
        advantage = standardise(whole.reward, whole.played > 0)[labels.slot]
        loss = labels.has_both.mean(-advantage * pick(self._act(model, batch), whole.sample[labels.slot]))
        return loss, {"reward": labels.has_both.mean(whole.reward[labels.slot])}

    def _start(self, labels: Labels) -> Int[Array, " batch"]:
        return labels.tracked if self.shifts else labels.shifted

    def _act(self, model: DukeNet, batch: Batch) -> LogProbs:
        actor = model.shift if self.shifts else model.posterior
        return actor(batch.context, self._start(batch.labels))


def draw(log_probs: LogProbs, labels: Labels, key: PRNGKeyArray) -> Int[Array, " batch"]:
    return jax.vmap(jax.random.categorical)(labels.keys(key), log_probs)


def standardise(rewards: Float[Array, " turns"], mask: Bool[Array, " turns"]) -> Float[Array, " turns"]:
    """(R - mean) / sd, with n - 1; or 0 where the rewards differ by no more than rounding."""
    mean = rewards.sum(where=mask) / jnp.maximum(mask.sum(), 1)
    centred = jnp.where(mask, rewards - mean, 0.0)
    deviation = jnp.sqrt(jnp.square(centred).sum() / jnp.maximum(mask.sum() - 1, 1))
    return centred / jnp.where(deviation > 1e-6 * jnp.maximum(jnp.abs(mean), 1.0), deviation, jnp.inf)
