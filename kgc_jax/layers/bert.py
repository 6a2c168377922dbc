"""BERT (Devlin et al., 2019), or a plain Transformer encoder, over packed texts. Each attends to itself alone."""

import functools
from collections.abc import Callable
from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import msgspec
from jax.ad_checkpoint import checkpoint_name
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from kgc_jax.data.packing import TEXTS_PER_STRIP, Packed
from kgc_jax.layers.attention import Attention
from kgc_jax.layers.elementwise import dropout, gelu
from kgc_jax.layers.linear import einsum, linear

_KEPT = "kept"

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": gelu,
    "gelu_new": functools.partial(jax.nn.gelu, approximate=True),
    "relu": jax.nn.relu,
}


class BertConfig(msgspec.Struct, frozen=True):
    """The fields of a Hugging Face `config.json` that decide what BERT computes."""

    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    intermediate_size: int
    max_position_embeddings: int = 512
    type_vocab_size: int = 2
    layer_norm_eps: float = 1e-12
    hidden_act: Literal["gelu", "gelu_new", "relu"] = "gelu"
    position_embedding_type: Literal["absolute"] = "absolute"
    is_decoder: Literal[False] = False


class Embeddings(nn.Module):
    config: BertConfig
    dropout: float

    def setup(self) -> None:
        self.word = nn.Embed(self.config.vocab_size, self.config.hidden_size)

    @nn.compact
    def __call__(self, ids: Int[Array, "*shape"], positions: Int[Array, "*shape"]) -> Float[Array, "*shape width"]:
        config, x = self.config, self.word(ids)
        x += nn.Embed(config.max_position_embeddings, config.hidden_size, name="position")(positions)
        x += nn.Embed(config.type_vocab_size, config.hidden_size, name="segment").embedding[0]
        return dropout(nn.LayerNorm(config.layer_norm_eps, name="norm")(x), self.dropout)


class SinusoidalEmbeddings(Embeddings):
    """As in Vaswani et al. (2017)."""

    @nn.compact
    def __call__(self, ids: Int[Array, "*shape"], positions: Int[Array, "*shape"]) -> Float[Array, "*shape width"]:
        width = self.config.hidden_size
        return dropout(self.word(ids) * width**0.5 + position_codes(positions, width), self.dropout)


def position_codes(positions: Int[Array, "*shape"], width: int) -> Float[Array, "*shape width"]:
    angles = positions[..., None] / 10_000 ** (jnp.arange(0, width, 2) / width)
    return jnp.stack([jnp.sin(angles), jnp.cos(angles)], axis=-1).reshape(*positions.shape, width)


def _keep(dtype: DTypeLike, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """As bits, since on a CPU XLA would widen stored bfloat16 again."""
    bits = checkpoint_name(primals[0].astype(dtype).view(f"uint{jnp.finfo(dtype).bits}"), _KEPT)
    return bits.view(dtype).astype(primals[0].dtype), tangents[0]


_kept = jax.custom_jvp(lambda x, dtype: x, nondiff_argnums=(1,))
"""The identity. Where there is a backward pass, `x` is rounded to `dtype` and kept for it."""
_kept.defjvp(_keep)


class BertLayer(nn.Module):
    config: BertConfig
    dropout: float
    dtype: DTypeLike

    @nn.compact
    def __call__(
        self, x: Float[Array, "strips length width"], mask: Bool[Array, "strips length length"]
    ) -> tuple[Float[Array, "strips length width"], None]:
        config, width = self.config, self.config.hidden_size
        attention = Attention(width, config.num_attention_heads, self.dropout, self.dtype, self.dtype, name="attention")
        query, key, value = (_kept(own(x), self.dtype) for own in (attention.query, attention.key, attention.value))
        read = _kept(attention.output(attention.attend(query, attention.split(key, value), mask)), jnp.float32)
        x = nn.LayerNorm(config.layer_norm_eps, name="attention_norm")(x + dropout(read, self.dropout))
        expanded = linear(config.intermediate_size, self.dtype, "expand")(x)
        hidden = ACTIVATIONS[config.hidden_act](_kept(expanded, self.dtype))
        update = dropout(_kept(linear(width, self.dtype, "contract")(hidden), jnp.float32), self.dropout)
        return nn.LayerNorm(config.layer_norm_eps, name="output_norm")(x + update), None


class Bert(nn.Module):
    """Token states, and for each text their sum / sqrt(length * width) (DukeNet, Eq. 2)."""

    config: BertConfig
    dropout: float
    dtype: DTypeLike
    remat: bool = False
    sinusoidal: bool = False

    def setup(self) -> None:
        self.embeddings = (SinusoidalEmbeddings if self.sinusoidal else Embeddings)(self.config, self.dropout)
        # The backward pass keeps the linear layers' outputs and recomputes what is cheap; with `remat`, everything.
        kept = None if self.remat else jax.checkpoint_policies.save_only_these_names(_KEPT)
        self.layers = nn.scan(  # One layer is compiled, however deep the encoder.
            nn.remat(BertLayer, prevent_cse=False, policy=kept),
            variable_axes={"params": 0},
            split_rngs={"params": True, "dropout": True},
            in_axes=nn.broadcast,
            length=self.config.num_hidden_layers,
        )(self.config, self.dropout, self.dtype)

    def __call__(self, texts: Packed) -> tuple[Float[Array, "tokens width"], Float[Array, "slots width"]]:
        segments, width = texts.segments, self.config.hidden_size
        same_text = segments[:, :, None] == segments[:, None, :]
        states, _ = self.layers(self.embeddings(texts.ids, texts.positions), same_text)
        return states.reshape(-1, width), pooled(sum_by_text(states, texts), texts.lengths)


def sum_by_text(states: Float[Array, "strips length width"], texts: Packed) -> Float[Array, "slots width"]:
    sums = einsum("slt,sld->std", jax.nn.one_hot(texts.segments, TEXTS_PER_STRIP), states, jnp.float32)
    return sums.reshape(-1, states.shape[-1])


def pooled(sums: Float[Array, "texts width"], lengths: Int[Array, " texts"]) -> Float[Array, "texts width"]:
    return sums * jax.lax.rsqrt(jnp.maximum(lengths, 1.0) * sums.shape[-1])[:, None]
