"""Which module each config names."""

from typing import Any

from kgc_jax.models.generation.dukenet import DukeNet
from kgc_jax.models.generation.dukenet_plus import DukeNetPlus
from kgc_jax.models.generation.generator import Generator
from kgc_jax.models.generation.postks import PostKS, PostKSBert
from kgc_jax.models.generation.retrieval import BM25, Cosine
from kgc_jax.models.generation.seq2seq import MemNet, Seq2Seq
from kgc_jax.models.generation.skt import SKT
from kgc_jax.models.generation.transformer import TMemNet, TMemNetBert, Transformer

MODELS: dict[str, type[Generator]] = {
    "bm25": BM25,
    "cosine": Cosine,
    "dukenet": DukeNet,
    "dukenet_plus": DukeNetPlus,
    "memnet": MemNet,
    "postks": PostKS,
    "postks+bert": PostKSBert,
    "seq2seq": Seq2Seq,
    "skt": SKT,
    "tmemnet": TMemNet,
    "tmemnet+bert": TMemNetBert,
    "transformer": Transformer,
}


def model_class(config: Any) -> type[Generator]:
    return MODELS[config.__struct_config__.tag + "+bert" * getattr(config, "pretrained", False)]
