"""Adam, as a config's `mle` section sets it up."""

import jax.numpy as jnp
import optax
from jaxtyping import Array

from kgc_jax.config.schema import AdamConfig


def adam(config: AdamConfig, rate: float) -> optax.GradientTransformation:
    """After a linear warm-up the rate falls as 1 / sqrt(step). That needs no end, so a run can be extended."""

    def schedule(done: Array) -> Array:
        ratio = (done + 1) / config.warm_up_steps
        return rate * jnp.minimum(ratio, ratio**-0.5)

    rates = schedule if config.warm_up_steps else rate
    if config.weight_decay:
        return optax.adamw(rates, b2=config.beta2, weight_decay=config.weight_decay)
    return optax.adam(rates, b2=config.beta2)
