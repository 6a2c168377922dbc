"""Matrix products. Only their inputs take the compute dtype; all other values stay in float32."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

# Without this, accelerators would round float32 inputs. It does not slow bfloat16.
_PRECISION = jax.lax.Precision.HIGHEST


def linear(
    features: int,
    dtype: DTypeLike,
    name: str | None = None,
    use_bias: bool = True,
    kernel_init: nn.initializers.Initializer | None = None,
) -> nn.Dense:
    """A linear layer with a float32 result, which starts Xavier-uniform unless told otherwise."""
    return nn.Dense(
        features,
        use_bias=use_bias,
        dtype=dtype,
        precision=_PRECISION,
        kernel_init=kernel_init or nn.initializers.xavier_uniform(),
        dot_general=functools.partial(jax.lax.dot_general, preferred_element_type=jnp.float32),
        name=name,
    )


def einsum(spec: str, a: Array, b: Array, dtype: DTypeLike) -> Float[Array, "..."]:
    a, b = a.astype(dtype), b.astype(dtype)
    return jnp.einsum(spec, a, b, precision=_PRECISION, preferred_element_type=jnp.float32)


def dropout(x: Float[Array, "*shape"], rate: float) -> Float[Array, "*shape"]:
    """Always on: inference uses a copy of the model whose rate is 0."""
    return nn.Dropout(rate, deterministic=False)(x)


def mask_scores(scores: Float[Array, "*shape"], mask: Array) -> Float[Array, "*shape"]:
    """Scores that a softmax gives no weight where `mask` is off. A fully masked row stays finite."""
    return jnp.where(mask, scores, jnp.finfo(jnp.float32).min / 2)
