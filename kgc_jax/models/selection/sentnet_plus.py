"""SEntNet+: SEntNet's memory for each source, over lines without their entities.

A candidate's score is log P(template) + the sum over its slots of log P(entity). An entity is scored from what each
source has said about it, and never from its name, so one that training lacked does as well as any.
"""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from kgc_jax.config.selection import SEntNetPlusConfig
from kgc_jax.data.packing import AnyArray
from kgc_jax.data.vocabulary import UNKNOWN
from kgc_jax.layers.elementwise import dropout
from kgc_jax.layers.entity_memory import SMALL_NORMAL, EntityMemory
from kgc_jax.layers.linear import einsum, linear, mask_scores
from kgc_jax.models.selection.inputs import SOURCES, Network

_ENTITY_WIDTH = 32


class Turns(NamedTuple):
    ngrams: Int[AnyArray, "batch turns ngrams"]  # Of the user's line.
    previous_template: Int[AnyArray, "batch turns"]  # Negative where there is none, here and below.
    entities: Int[AnyArray, "batch turns entities"]
    types: Int[AnyArray, "batch turns entities"]
    features: Bool[AnyArray, "batch turns entities features"]
    flags: Bool[AnyArray, "batch turns flags"]


class Catalogue(NamedTuple):
    """The candidate list, taken apart."""

    template: Int[np.ndarray, " candidates"]
    slots: Int[np.ndarray, "candidates slots"]
    taught: Bool[np.ndarray, " candidates"]
    template_ngrams: Int[np.ndarray, "templates ngrams"]
    entity_types: Int[np.ndarray, " entities"]
    types: int


class SEntNetPlus(Network):
    config: SEntNetPlusConfig
    ngrams: int
    catalogue: Catalogue
    dropout: float = 0.0
    dtype: DTypeLike = jnp.float32

    def __call__(self, turns: Turns) -> Float[Array, "batch turns candidates"]:
        (templates, entities), own = self._log_probs(turns, training=False), self.catalogue
        # Of two spellings of one reply, the one that training had wins.
        return templates[..., own.template] + entities[..., own.slots].sum(axis=-1) + 1e-2 * own.taught

    def nll(self, turns: Any, labels: Int[Array, "batch turns"]) -> Float[Array, "batch turns"]:
        (templates, entities), own = self._log_probs(turns, training=True), self.catalogue
        template, slots = jnp.asarray(own.template)[labels][..., None], jnp.asarray(own.slots)[labels]
        return -jnp.take_along_axis(templates, template, -1)[..., 0] - jnp.take_along_axis(entities, slots, -1).sum(-1)

    @nn.compact
    def _log_probs(self, turns: Turns, training: bool) -> tuple[Array, Array]:
        """Of each template and each entity. Training leaves out the templates that it lacks, so none is unlearnt."""
        own, width = self.catalogue, self.config.width
        taught = jnp.asarray(np.isin(np.arange(len(own.template_ngrams)), own.template[own.taught]))
        table = nn.Embed(self.ngrams, width, embedding_init=SMALL_NORMAL, name="ngrams")

        def bag(ids: Any) -> Array:
            weights = dropout((ids > UNKNOWN) * jnp.ones(ids.shape), self.dropout / 2)
            return (weights[..., None] * table(ids)).sum(axis=-2) / jnp.sqrt(1 + (ids > UNKNOWN).sum(-1))[..., None]

        free = self.param("templates", SMALL_NORMAL, (len(taught), width))
        templates = bag(own.template_ngrams) + free * dropout(taught[:, None] * 1.0, self.dropout / 2)
        of_type = turns.types[..., None] == jnp.arange(own.types)
        by_type = einsum("btey,btef->btyf", of_type, turns.features, jnp.float32) > 0
        summary = jnp.concatenate([by_type.reshape(*turns.flags.shape[:2], -1), turns.flags], axis=-1) * 1.0
        previous = jax.nn.one_hot(turns.previous_template, len(taught))
        lines = bag(turns.ngrams), previous @ templates, linear(width, self.dtype, "results")(summary)
        state = self._remember([dropout(line, self.dropout) for line in lines])

        # A template that the system has used before, or has just used, may be likelier or less so.
        used = jnp.stack([previous, jax.lax.cummax(previous, axis=1)], axis=-1)
        scores = einsum("btd,kd->btk", linear(width, self.dtype, "template_query")(state), templates, self.dtype)
        scores += (used * linear(2, self.dtype, "repeat")(state)[:, :, None]).sum(axis=-1)
        scores = mask_scores(scores, taught) if training else scores
        return jax.nn.log_softmax(scores), self._entities(turns, of_type, state)

    def _remember(self, lines: list[Float[Array, "batch turns width"]]) -> Float[Array, "batch turns state"]:
        batch, turns, width = lines[0].shape
        reads = []
        for source, own in zip(SOURCES if self.config.blocks else (), lines, strict=False):
            memory = EntityMemory(self.config.blocks, self.dtype, name=f"{source}_memory")(own, slice(1, None))
            reads.append(dropout(memory.reshape(batch, turns, -1), self.dropout))
        joined = linear(2 * width, self.dtype, "state")(jnp.concatenate([*lines, *reads], axis=-1))
        return dropout(jax.nn.relu(joined), self.dropout)

    def _entities(self, turns: Turns, of_type: Array, state: Array) -> Float[Array, "batch turns entities"]:
        """A softmax for each type, in which all entities that are not in play share one outcome. A last column of
        zeros serves the slots that are padding."""
        own, described = self.catalogue, jnp.concatenate([turns.features, of_type], axis=-1) * 1.0
        hidden = linear(_ENTITY_WIDTH, self.dtype, "entity")(described)
        hidden = jax.nn.relu(hidden + linear(_ENTITY_WIDTH, self.dtype, "entity_state")(state)[:, :, None])
        scores = linear(1, self.dtype, "entity_score")(hidden) + linear(1, self.dtype, "entity_prior")(described)
        other = linear(own.types, self.dtype, "other")(state)[:, :, None]
        log_probs = jax.nn.log_softmax(jnp.concatenate([mask_scores(scores, of_type), other], axis=2), axis=2)
        shared = log_probs[:, :, -1, own.entity_types] - np.log(np.bincount(own.entity_types))[own.entity_types]
        batch, turn, _ = jnp.indices(turns.entities.shape, sparse=True)
        table = jnp.pad(shared, [(0, 0), (0, 0), (0, 1)])
        table = table.at[batch, turn, turns.entities].set(log_probs[:, :, :-1].sum(axis=-1, where=of_type))
        return table.at[..., -1].set(0.0)
