"""One optimiser step on one loss, with the batch spread over devices and micro-batches."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray, UInt32

from kgc_jax.training import devices

Params = dict[str, Any]
"""Parameters by top-level module, which is the unit that is frozen or given a learning rate."""

Logs = dict[str, Float[Array, "..."]]

Seed = UInt32[Array, " n"]
"""What a round's random keys follow from. The round's number is last."""


@dataclass(frozen=True, eq=False)
class Update:
    """A loss, and the modules that it moves, each with an Adam of its own. They are clipped together.

    `loss(params, micro_batch, dropout_key, surveyed)` gives the micro-batch's *share* of the batch's
    loss and logs: shares are added up, never averaged, so how a batch is cut changes only rounding.

    A loss that needs to see the whole batch first has a `survey(params, micro_batch, key)`. Its results
    are added up in the same way and passed on as `surveyed`. Its key is the same on every device.
    """

    name: str
    loss: Callable[[Params, Any, PRNGKeyArray, Any], tuple[Float[Array, ""], Logs]]
    rates: Mapping[str, float]
    clip_norm: float
    survey: Callable[[Params, Any, PRNGKeyArray], Any] | None = None
    adam: Callable[[float], optax.GradientTransformation] = optax.adam  # Given a rate. Its state must start as zeros.

    def optimizer(self, module: str) -> optax.GradientTransformation:
        return self.adam(self.rates[module])

    def gradients(
        self,
        params: Params,
        rounds: Sequence[Any],
        seed: Sequence[int],
        old: Params | None = None,
        may_stop: bool = False,
    ) -> tuple[Params, Logs]:
        """Each device's share of the gradients and logs. A round holds one micro-batch a device.

        The gradients are added up in the memory of `old` ones, if there are any.
        """
        seeds = [devices.to_each(np.array([*seed, number], np.uint32)) for number in range(len(rounds))]
        surveyed = logs = None
        if self.survey is not None:
            for batch, round_seed in zip(rounds, seeds, strict=True):
                share = self._survey(params, batch, seeds[0])
                surveyed = _add(surveyed or share, share, round_seed)
        grads = old or devices.zeros(devices.unreplicate_shapes(self._moving(params)))
        for batch, round_seed in zip(rounds, seeds, strict=True):
            if may_stop:
                devices.stop_if_asked()
            if len(rounds) > 1:
                jax.block_until_ready((params, grads))  # Queued rounds would each hold their activations.
            grads, share = self._gradients(grads, params, batch, round_seed, surveyed)
            logs = _add(logs or share, share, round_seed)
        assert logs is not None
        return grads, logs

    def apply(self, params: Params, state: Params, grads: Params, logs: Logs) -> tuple[Params, Params, Logs]:
        """New parameters and optimiser state, in the memory of the old ones, and the batch's logs."""
        moved, state, logs = self._apply(self._moving(params), state, grads, logs)
        return params | moved, state, logs

    def _moving(self, params: Params) -> Params:
        return {module: params[module] for module in self.rates}

    @functools.cached_property
    def _survey(self) -> Callable[..., Any]:
        def survey(params: Params, batch: Any, seed: Seed) -> Any:
            assert self.survey is not None
            return devices.total(self.survey(params, batch, _key(seed)))

        return devices.parallel(survey)

    @functools.cached_property
    def _gradients(self) -> Callable[..., tuple[Params, Logs]]:
        def gradients(total: Params, params: Params, batch: Any, seed: Seed, surveyed: Any) -> tuple[Params, Logs]:
            key = jax.random.fold_in(_key(seed), devices.index())
            differentiate = jax.value_and_grad(lambda m: self.loss(params | m, batch, key, surveyed), has_aux=True)
            (loss, logs), grads = differentiate(self._moving(params))
            return _summed(total, grads, seed), {"loss": loss, **logs}

        return devices.parallel(gradients, donate=(0,))

    @functools.cached_property
    def _apply(self) -> Callable[..., tuple[Params, Params, Logs]]:
        def apply(params: Params, state: Params, grads: Params, logs: Logs) -> tuple[Params, Params, Logs]:
            grads, logs = devices.total((grads, logs))
            norm = optax.tree.norm(grads)
            grads = optax.tree.scale(jnp.minimum(1.0, self.clip_norm / norm), grads)
            for module in self.rates:
                change, state[module] = self.optimizer(module).update(grads[module], state[module], params[module])
                params[module] = optax.apply_updates(params[module], change)
            return params, state, {**logs, "gradient_norm": norm}

        return devices.parallel(apply, donate=(0, 1))


def _key(seed: Seed) -> PRNGKeyArray:
    return functools.reduce(jax.random.fold_in, seed[1:], jax.random.key(seed[0]))


def _summed(total: Any, share: Any, seed: Seed) -> Any:
    """The first round ignores `total`, so one program serves a batch of any number of rounds."""
    return jax.tree.map(lambda old, new: jnp.where(seed[-1] > 0, old + new, new), total, share)


_add = devices.parallel(_summed)
