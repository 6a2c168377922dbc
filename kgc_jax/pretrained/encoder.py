"""A BERT-architecture encoder: from the Hugging Face hub or a folder, and inside a workdir."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import jax
import msgspec
import numpy as np
import tokenizers

from kgc_jax.data.json_file import read_json, write_json
from kgc_jax.data.text_file import read_utf8, write_whole
from kgc_jax.data.tokenizer import SpecialIds, Tokenizer
from kgc_jax.errors import UserError, brief
from kgc_jax.layers.bert import BertConfig
from kgc_jax.pretrained.hub import fetch
from kgc_jax.pretrained.tensors import StateDict, Tree

_SMALL_FILES = ["config.json", "tokenizer*", "vocab.txt", "special_tokens_map.json", "added_tokens.json"]
_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


class _Description(msgspec.Struct):
    architecture: BertConfig
    special_ids: SpecialIds


@dataclass(frozen=True)
class Encoder:
    """All of an encoder but its weights."""

    architecture: BertConfig
    tokenizer: Tokenizer

    @classmethod
    def from_pretrained(cls, name: str) -> Self:
        path = fetch(name, _SMALL_FILES, "encoder") / "config.json"
        if (kind := read_json(path, dict).get("model_type", "bert")) != "bert":
            raise UserError(f"The encoder {name} is a {kind} model; only the BERT architecture is supported.")
        architecture = read_json(path, BertConfig)
        return cls(architecture, _pretrained_tokenizer(name, path.parent, architecture))

    @classmethod
    def load(cls, folder: Path) -> Self:
        description = read_json(folder / "encoder.json", _Description)
        backend = tokenizers.Tokenizer.from_buffer(read_utf8(folder / "tokenizer.json"))
        return cls(description.architecture, Tokenizer(backend, description.special_ids))

    def save(self, folder: Path) -> None:
        write_json(folder / "encoder.json", _Description(self.architecture, self.tokenizer.special))
        write_whole(folder / "tokenizer.json", [self.tokenizer.backend.to_str().encode()])


def pretrained_weights(name: str, shapes: Tree) -> Tree:
    weights = _read_weights(name)
    params = convert_bert(weights)
    weights.check(params, shapes)
    return params


def word_piece_table(name: str) -> np.ndarray:
    return (_read_weights(name) / "embeddings.word_embeddings").embedding()["embedding"]


def _read_weights(name: str) -> StateDict:
    for file in _WEIGHT_FILES:
        if (path := fetch(name, [file], "encoder") / file).exists():
            weights = StateDict.read(path)
            return weights / "bert" or weights
    raise UserError(f"The encoder {name} has no {' or '.join(_WEIGHT_FILES)}.")


def convert_bert(weights: StateDict) -> Tree:
    """Parameters for our `Bert`, from tensors under transformers' names."""

    def layer(own: StateDict) -> Tree:
        projections = {name: (own / "attention.self" / name).linear() for name in ("query", "key", "value")}
        return {
            "attention": projections | {"output": (own / "attention.output.dense").linear()},
            "attention_norm": (own / "attention.output.LayerNorm").norm(),
            "expand": (own / "intermediate.dense").linear(),
            "contract": (own / "output.dense").linear(),
            "output_norm": (own / "output.LayerNorm").norm(),
        }

    return {
        "embeddings": {
            "word": (weights / "embeddings.word_embeddings").embedding(),
            "position": (weights / "embeddings.position_embeddings").embedding(),
            "segment": (weights / "embeddings.token_type_embeddings").embedding(),
            "norm": (weights / "embeddings.LayerNorm").norm(),
        },
        "layers": jax.tree.map(lambda *each: np.stack(each), *map(layer, (weights / "encoder.layer").numbered())),
    }


def _pretrained_tokenizer(name: str, folder: Path, architecture: BertConfig) -> Tokenizer:
    import transformers  # Slow to import, and a workdir does without it.

    if not ((folder / "tokenizer.json").exists() or (folder / "vocab.txt").exists()):
        raise UserError(f"The encoder {name} has no tokenizer.json or vocab.txt.")
    try:
        config = transformers.BertConfig()  # Old encoders name no model type.
        loaded = transformers.AutoTokenizer.from_pretrained(folder, config=config, trust_remote_code=False)
    except Exception as error:  # The tokenizers library raises plain exceptions.
        raise UserError(f"The tokenizer of {name} cannot be read: {brief(error)}") from error
    if len(loaded) > architecture.vocab_size:
        raise UserError(f"The encoder {name} has {len(loaded)} tokens but only {architecture.vocab_size} embeddings.")
    backend, cls, sep = loaded.backend_tokenizer, loaded.cls_token_id, loaded.sep_token_id
    bos, eos = backend.token_to_id("[unused0]"), backend.token_to_id("[unused1]")
    if bos is None or eos is None:  # Cased and multilingual vocabularies lack them.
        bos, eos = cls, sep
    return Tokenizer(backend, SpecialIds(cls=cls, sep=sep, pad=loaded.pad_token_id, bos=bos, eos=eos))
