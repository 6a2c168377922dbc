"""Adam, as a config's `mle` section sets it up."""

import jax.numpy as jnp
import optax
from jaxtyping import Array

from kgc_jax.config.schema import AdamConfig


def adam(config: AdamConfig, steps: int, rate: float) -> optax.GradientTransformation:
    """`steps` is the length of the whole schedule, at whose end a linear decay reaches zero."""

    def schedule(done: Array) -> Array:
        warmed = (done + 1) / max(config.warm_up_steps, 1)
        decays = {"none": jnp.ones(()), "sqrt": warmed**-0.5, "linear": (1 - done / max(steps, 1)).clip(0)}
        return rate * jnp.minimum(warmed, decays[config.decay])

    rates = schedule if config.warm_up_steps or config.decay != "none" else rate
    if config.weight_decay:
        return optax.adamw(rates, b2=config.beta2, weight_decay=config.weight_decay)
    return optax.adam(rates, b2=config.beta2)
