"""The DukeNet authors' state dict, as parameters for our model."""

import numpy as np

from kgc_jax.pretrained.encoder import convert_bert
from kgc_jax.pretrained.tensors import StateDict, Tree


def decoder_size(weights: StateDict) -> tuple[int, int]:
    """The number of layers and the feed-forward width."""
    layers = (weights / "dec.dec.layers").numbered()
    return len(layers), len(layers[0]["linear1.weight"])


def convert_dukenet(weights: StateDict) -> Tree:
    decoder = weights / "dec"
    layers = {f"layers_{n}": _decoder_layer(own) for n, own in enumerate((decoder / "dec.layers").numbered())}
    head = {
        "pointers_0": _pointer(decoder / "attns.0"),
        "pointers_1": _pointer(decoder / "attns.1"),
        "norm": (decoder / "norm1").norm(),
        "hidden": (decoder / "gen.0").linear(),
        "vocabulary": (decoder / "gen.2").linear(bias=False),
        "gates": (decoder / "mix").linear(),
    }
    return {
        "encoder": convert_bert(weights / "enc.enc"),
        "prior_tracker": _scorer(weights / "prior_tracker", "project_c"),
        "posterior_tracker": _scorer(weights / "posterior_tracker", "project_c_k"),
        "shifter": _scorer(weights / "shifter", "project_c_q_k"),
        "decoder": layers | {"head": head},
    }


def _scorer(own: StateDict, state: str) -> Tree:
    # PoolScorer applies the sentence's matrix from the other side, so this one is not transposed.
    return {"state": (own / state).linear(), "sentence": {"kernel": own["project_k.weight"]}}


def _decoder_layer(own: StateDict) -> Tree:
    return {
        "self_attention": _attention(own / "self_attn"),
        "attentions_0": _attention(own / "multihead_attn1"),
        "attentions_1": _attention(own / "multihead_attn2"),
        "expand": (own / "linear1").linear(),
        "contract": (own / "linear2").linear(),
    } | {f"norms_{n}": (own / f"norm{n + 1}").norm() for n in range(4)}


def _attention(own: StateDict) -> Tree:
    stacked = zip(np.array_split(own["in_proj_weight"], 3), np.array_split(own["in_proj_bias"], 3), strict=True)
    query, key, value = ({"kernel": weight.T, "bias": bias} for weight, bias in stacked)
    return {"query": query, "key": key, "value": value, "output": (own / "out_proj").linear()}


def _pointer(own: StateDict) -> Tree:
    return {
        "query": (own / "linear_query").linear(),
        "key": (own / "linear_key").linear(bias=False),
        "score": (own / "v").linear(bias=False),
    }
