"""The settings of each model that chooses a sentence or writes a reply."""

from typing import Annotated, Literal

from msgspec import Meta

from kgc_jax.config.schema import Count, Dropout, Section, Share, Size, Weight

Width = Annotated[int, Meta(ge=2, le=4096, multiple_of=2)]
History = Annotated[int, Meta(ge=1, le=63)]


class ModelConfig(Section, kw_only=True, tag_field="name"):
    encoder: str  # A model that is not pretrained takes only its vocabulary.
    dropout: Dropout = 0.0


class TransformerDecoderConfig(ModelConfig, kw_only=True):
    decoder_layers: Size
    decoder_heads: Size
    decoder_feed_forward: Size


class DukeNetConfig(TransformerDecoderConfig, kw_only=True, tag="dukenet"):
    similarity_start: bool
    tracker: Literal["prior", "posterior", "none"] = "prior"


class DukeNetPlusConfig(TransformerDecoderConfig, kw_only=True, tag="dukenet_plus"):
    history: History
    scorer_width: Size
    shortlist: Size
    copy_bonus: Weight
    overlap: bool = True


class SKTConfig(TransformerDecoderConfig, kw_only=True, tag="skt"):
    history: History
    similarity_start: bool = False


class TransformerConfig(TransformerDecoderConfig, kw_only=True, tag="transformer"):
    width: Width


class TMemNetConfig(TransformerConfig, kw_only=True, tag="tmemnet"):
    pretrained: bool = False
    similarity_start: bool = False


class Seq2SeqConfig(ModelConfig, kw_only=True, tag="seq2seq"):
    width: Width


class MemNetConfig(Seq2SeqConfig, tag="memnet"):
    pass


class PostKSConfig(Seq2SeqConfig, kw_only=True, tag="postks"):
    bow_epochs: Count
    pretrained: bool = False
    similarity_start: bool = False


class BM25Config(ModelConfig, kw_only=True, tag="bm25"):
    length_weight: Share = 0.3


class CosineConfig(ModelConfig, tag="cosine"):
    pass


AnyModelConfig = (
    DukeNetConfig
    | DukeNetPlusConfig
    | SKTConfig
    | TransformerConfig
    | TMemNetConfig
    | Seq2SeqConfig
    | MemNetConfig
    | PostKSConfig
    | BM25Config
    | CosineConfig
)
