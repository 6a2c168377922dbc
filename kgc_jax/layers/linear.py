"""Matrix products. Only their inputs take the compute dtype; all other values stay in float32."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.experimental.layout import Layout, with_layout_constraint
from jax.typing import DTypeLike
from jaxtyping import Array, Float

# Without this, accelerators would round float32 inputs. It does not slow bfloat16.
_PRECISION = jax.lax.Precision.HIGHEST
_MATMUL, _BY_TRANSPOSE = "...ik,...kj->...ij", "...ik,...jk->...ij"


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
        kernel_init=kernel_init or nn.initializers.xavier_uniform(),
        dot_general=lambda x, kernel, *_, **__: matmul(x, kernel, dtype),
        name=name,
    )


def matmul(a: Float[Array, "*batch inner"], b: Float[Array, "... inner out"], dtype: DTypeLike) -> Array:
    """`a @ b`, where `b` is one matrix or has the leading axes of `a`."""
    rows = a.reshape(-1, a.shape[-1]) if b.ndim == 2 else a
    if jnp.dtype(dtype) == jnp.float32:
        product = einsum(_MATMUL, rows, b, dtype)
    else:
        product = _rounded_product(rows.astype(jnp.float32), b.astype(jnp.float32), dtype)
    return product.reshape(*a.shape[:-1], b.shape[-1])


def einsum(spec: str, a: Array, b: Array, dtype: DTypeLike) -> Float[Array, "..."]:
    a, b = a.astype(dtype), b.astype(dtype)
    return jnp.einsum(spec, a, b, precision=_PRECISION, preferred_element_type=jnp.float32)


def mask_scores(scores: Float[Array, "*shape"], mask: Array) -> Float[Array, "*shape"]:
    """Scores that a softmax gives no weight where `mask` is off. A fully masked row stays finite."""
    return jnp.where(mask, scores, jnp.finfo(jnp.float32).min / 2)


def _in_rows(x: Array) -> Array:
    """A CPU's bfloat16 kernel takes only matrices that are stored in rows. With others XLA is slow, or fails."""
    return with_layout_constraint(x, Layout(tuple(range(x.ndim)))) if jax.default_backend() == "cpu" else x


def _product(a: Array, b: Array, dtype: DTypeLike, spec: str = _MATMUL) -> Array:
    return _in_rows(einsum(spec, _in_rows(a.astype(dtype)), _in_rows(b.astype(dtype)), dtype))


# The backward products take rounded inputs too. JAX's own would be in float32, at half the speed or less.
_rounded_product = jax.custom_vjp(lambda a, b, dtype: _product(a, b, dtype), nondiff_argnums=(2,))


def _forward(a: Array, b: Array, dtype: DTypeLike) -> tuple[Array, tuple[Array, Array]]:
    a, b = a.astype(dtype), b.astype(dtype)
    return _product(a, b, dtype), (a, b)


def _backward(dtype: DTypeLike, inputs: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    (a, b), gradient = inputs, gradient.astype(dtype)
    for_a = _product(gradient, b, dtype, _BY_TRANSPOSE)  # The kernel can transpose its right side, but not its left.
    if a.shape[-1] <= gradient.shape[-1]:  # So the narrower of these two is copied.
        return for_a, _product(a.mT, gradient, dtype)
    return for_a, _in_rows(_product(gradient.mT, a, dtype).mT)  # In columns, jax 0.10 would misread it after a `jit`.


_rounded_product.defvjp(_forward, _backward)
