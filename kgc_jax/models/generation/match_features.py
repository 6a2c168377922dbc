"""How DukeNet+ describes each sentence of a pool. Everything here is linear in the pool."""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from kgc_jax.layers.linear import einsum
from kgc_jax.layers.scorer import pick, unit
from kgc_jax.models.generation.inputs import Matches

# Cosine and the four overlaps, each to a spread of about 1.
_SCALES = np.array([5.0, 1.0, 8.0, 10.0, 10.0], np.float32)
_DISTANCES = np.array([-6, -3, -1, 0, 1, 2, 3, 4, 6, 11])


class Scores(NamedTuple):
    """Each sentence's match with each utterance."""

    queries: Float[Array, "batch pool turns kinds"]
    responses: Float[Array, "batch pool turns-1 kinds"]

    @classmethod
    def of(cls, context: Matches, overlap: bool) -> Self:
        talk = context.conversation
        said = unit(jnp.concatenate([talk.queries, talk.responses], axis=1))
        cosines = einsum("bpd,bud->bpu", unit(talk.sentences), said, jnp.float32)
        overlaps = jnp.asarray(context.overlaps).at[..., 0].apply(jnp.log1p).at[..., 0].multiply(2.0) * overlap
        scores = jnp.concatenate([cosines[..., None], overlaps], axis=-1) * _SCALES
        scores *= ~context.no_knowledge[..., None, None]
        scores *= jnp.concatenate([talk.present, talk.present[:, :-1]], axis=1)[:, None, :, None]
        return cls(*jnp.split(scores, [talk.queries.shape[1]], axis=2))


def past_features(context: Matches, scores: Scores) -> Float[Array, "batch pool turns-1 features"]:
    """For the tracker: the matches with an earlier turn's response come first, and then the no-knowledge flag."""
    own = jnp.broadcast_to(_of_sentence(context)[:, :, None], (*scores.responses.shape[:-1], 2))
    queries = scores.queries[:, :, :-1]
    around = _of_neighbours(context, jnp.stack([queries[..., 0], scores.responses[..., 0]], axis=-1))
    return jnp.concatenate([scores.responses, own, queries[..., :2], *around], axis=-1)


def features(context: Matches, scores: Scores, used: Float[Array, "batch pool turns-1"]) -> Array:
    """`used` is each sentence's probability of having been the knowledge of each earlier turn. The first feature is
    the query's cosine, and the next are its overlaps."""
    talk, (batch, _, turns, _) = context.conversation, scores.queries.shape
    earlier, rows = talk.present[:, :-1].sum(axis=-1), jnp.arange(batch)
    query, response, used = scores.queries[:, :, -1], scores.responses[:, :, -1], used * talk.present[:, None, :-1]

    def behind_the_best(own: Array) -> Array:
        return own - own.max(axis=1, keepdims=True, where=talk.in_pool[:, -1, :, None], initial=0.0)

    def mean(own: Array) -> Array:
        return own.sum(axis=2) / jnp.maximum(earlier, 1)[:, None, None]

    words = [query, response, behind_the_best(query), behind_the_best(response)]
    words += [scores.queries[:, :, -2], scores.queries[rows, :, turns - 1 - earlier], mean(scores.queries[:, :, :-1])]
    words += [mean(scores.responses), scores.responses.max(axis=2).clip(0)]

    sentences = unit(talk.sentences) * ~context.no_knowledge[..., None]
    masses = jnp.stack([used[..., -1], used[..., -2:-1].sum(axis=-1), mean(used[..., None])[..., 0]], axis=-1)
    tracked = einsum("bpm,bpd->bmd", masses, sentences, jnp.float32)
    tracking = [3 * masses, 3 * used.sum(axis=-1, keepdims=True).clip(max=1)]
    tracking.append(_SCALES[0] * einsum("bpd,bmd->bpm", sentences, tracked, jnp.float32))

    of_turn = [earlier == 0, earlier == 1, jnp.log1p(earlier), jnp.log(context.query_length) - 2.5]
    of_turn += [context.query_length <= 2]
    turn = jnp.broadcast_to(jnp.stack(of_turn, axis=-1)[:, None], (*query.shape[:2], len(of_turn)))
    own = _of_sentence(context)
    return jnp.concatenate([*words, *tracking, turn, own, *_in_passage(context, query, used[..., -1])], axis=-1)


def _of_sentence(context: Matches) -> Float[Array, "batch pool 2"]:
    return jnp.stack([3.0 * context.no_knowledge, 2 * jnp.log(context.lengths) - 6], axis=-1)


def _of_neighbours(context: Matches, values: Float[Array, "batch pool ..."]) -> list[Array]:
    """Zeros where a sentence has no such neighbour."""
    values = jnp.concatenate([values, jnp.zeros_like(values[:, :1])], axis=1)
    return [values[jnp.arange(len(values))[:, None], own] for own in jnp.moveaxis(context.neighbours, -1, 0)]


def _in_passage(context: Matches, query: Array, last_used: Float[Array, "batch pool"]) -> list[Array]:
    """A heading foretells the text under it, and talk tends to move on through a passage."""
    talk = context.conversation
    said = unit(jnp.stack([talk.queries[:, -1], talk.responses[:, -1]], axis=1))
    titles = einsum("bpd,bud->bpu", unit(context.titles.vectors), said, jnp.float32) * context.titles.mask[..., None]
    titles = titles.at[..., 1].multiply(talk.present[:, -2, None])
    place = [context.position == 0, context.position == 1, jnp.log1p(context.position.clip(0, 63)) / 2]

    anchor = last_used.argmax(axis=-1)
    together = (context.passage == pick(context.passage, anchor)[:, None]) & (context.passage >= 0)
    bucket = ((context.position - pick(context.position, anchor)[:, None])[..., None] >= _DISTANCES).sum(axis=-1)
    distance = (bucket[..., None] == jnp.arange(len(_DISTANCES) + 1)) & together[..., None]
    sure = 3 * last_used.max(axis=-1)[:, None, None]
    return [*_of_neighbours(context, query), _SCALES[0] * titles, jnp.stack(place, axis=-1), sure * distance]
