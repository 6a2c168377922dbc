"""Training and prediction for any network that scores a list at each turn of whole dialogues."""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from kgc_jax.config.selection import EntityNetworkConfig, MleConfig, SelectionConfig
from kgc_jax.data.packing import AnyArray, cut, fill, pad_rows
from kgc_jax.data.selection import Exchange, Reply, SelectionDialogue
from kgc_jax.data.table import NONE, Indices
from kgc_jax.layers.elementwise import argmax
from kgc_jax.layers.linear import mask_scores
from kgc_jax.metrics.accuracy import score
from kgc_jax.metrics.summary import Scores
from kgc_jax.models.selection.inputs import Network
from kgc_jax.pretrained.vectors import pretrained_table
from kgc_jax.tasks.selection.assets import write_assets
from kgc_jax.tasks.selection.tables import Reader, Shape, Table
from kgc_jax.training import devices
from kgc_jax.training.loop import Batch
from kgc_jax.training.optimizers import adam
from kgc_jax.training.phases import Phase
from kgc_jax.training.updates import Logs, Params, Update

_MOST_LINES = 8192  # In one micro-batch, unless a single dialogue has more.
_LARGE_NETWORK = 2**18  # From this many parameters, a CPU trains faster in bfloat16.


class Labelled(NamedTuple):
    inputs: Any
    labels: Int[AnyArray, "batch turns"]
    total: Int[AnyArray, ""]  # The labelled turns of the whole batch.


class NetworkTask:
    def __init__(self, config: SelectionConfig, reader: Reader) -> None:
        self.config, self.reader = config, reader
        self.train_size = 0  # In dialogues. It is set before training, since the rate may depend on it.
        self._inference = reader.network(config, devices.compute_dtype(config.dtype)).clone(dropout=0.0)
        self._choose = devices.parallel(self._choices)

    @functools.cached_property
    def model(self) -> Network:
        """As it trains."""
        large = sum(leaf.size for leaf in jax.tree.leaves(self.param_shapes)) >= _LARGE_NETWORK
        return self.reader.network(self.config, devices.compute_dtype(self.config.dtype, large))

    @functools.cached_property
    def phases(self) -> list[Phase]:
        model, mle = self.config.model, self.config.mle
        fixed = isinstance(model, EntityNetworkConfig) and not model.update_vectors
        rates = {module: mle.rate for module in self.param_shapes if not (fixed and module == "words")}
        steps = mle.epochs * _epoch_steps(self.train_size, mle)
        update = Update("mle", self._loss, rates, self.config.clip_norm, adam=functools.partial(adam, mle, steps))
        return [Phase("mle", range(1, mle.epochs + 1), mle.batch_size, [update])]

    @functools.cached_property
    def param_shapes(self) -> Params:
        return jax.eval_shape(self._init, jax.random.key(0))

    def initial_params(self) -> Params:
        params = jax.jit(self._init)(jax.random.key(self.config.seed))
        if isinstance(self.config.model, EntityNetworkConfig) and self.config.model.vectors:
            words = params["words"]
            words["embedding"] = pretrained_table(self.config.model.vectors, self.reader.words, words["embedding"])
        return params

    def save(self, folder: Path) -> None:
        write_assets(folder, self.reader)

    @property
    def facts(self) -> list[str]:
        return [" ".join(fact) for fact in getattr(self.reader, "facts", ())]

    def knows(self, word: str) -> bool:
        return word.lower() in self.reader.words.symbols

    def table(self, dialogues: Sequence[SelectionDialogue]) -> Table:
        return self.reader.table(dialogues, self.config)

    def evaluate(self, params: Params, dialogues: Sequence[SelectionDialogue]) -> tuple[list[Reply], Scores]:
        predictions = self.predict(params, dialogues)
        return predictions, score(dialogues, predictions)

    def predict(self, params: Params, dialogues: Sequence[SelectionDialogue]) -> list[Reply]:
        return self.choose(params, self.table(dialogues))

    def choose(self, params: Params, table: Table) -> list[Reply]:
        def batch(inputs: Callable[[Indices], Any], shape: Shape, group: Indices) -> tuple[Any, Any]:
            return inputs(group), table.options(group, shape)

        replies: dict[int, list[Reply]] = {}
        for shape, dialogues in _by_shape(table).items():
            size = devices.batch_size(len(table.labels), self.micro_batch_size(shape), steps_per_doubling=1)
            groups = [fill(group, size) for group in cut(np.array(dialogues), size)]
            build = functools.partial(batch, table.inputs(groups, shape), shape)
            results = devices.map_batches(self._choose, params, build, groups)
            for group, (chosen, probabilities) in zip(groups, results, strict=True):
                for dialogue, own, chances in zip(group, chosen.tolist(), probabilities.tolist(), strict=True):
                    texts = (self.reader.candidates[number] for number in own[: len(table.labels[dialogue])])
                    replies[dialogue] = list(map(Reply, texts, chances))
        return [reply for dialogue in sorted(replies) for reply in replies[dialogue]]

    def micro_batch_size(self, shape: Shape) -> int:
        return max(min(self.config.micro_batch_size, _MOST_LINES // (shape[0] + sum(shape))), 1)

    def _loss(self, params: Params, batch: Labelled, key: PRNGKeyArray, _: None) -> tuple[Float[Array, ""], Logs]:
        losses = self.model.bind({"params": params}, rngs={"dropout": key}).nll(batch.inputs, batch.labels.clip(0))
        return losses.sum(where=batch.labels != NONE) / jnp.maximum(batch.total, 1), {}

    def _choices(self, params: Params, batch: tuple[Any, Any]) -> tuple[Int[Array, "..."], Float[Array, "..."]]:
        inputs, options = batch
        scores: Any = self._inference.apply({"params": params}, inputs)
        if options is not None:
            scores = mask_scores(scores, options != NONE)
        best, probability = argmax(scores)[..., None], 1 / jnp.exp(scores - scores.max(-1, keepdims=True)).sum(-1)
        return (best if options is None else jnp.take_along_axis(options, best, axis=-1))[..., 0], probability

    def _init(self, key: PRNGKeyArray) -> Params:
        table, group = self.table([SelectionDialogue(id="", turns=[Exchange(query="")])]), np.array([0])
        return dict(self._inference.init(key, table.inputs([group], table.shape(group))(group))["params"])


class NetworkTraining:
    def __init__(
        self, task: NetworkTask, train: Sequence[SelectionDialogue], valid: Sequence[SelectionDialogue]
    ) -> None:
        self._task, self._train_dialogues, self._valid_dialogues = task, train, valid

    @functools.cached_property
    def _train(self) -> Table:
        return self._task.table(self._train_dialogues)

    @functools.cached_property
    def _valid(self) -> Table:
        return self._task.table(self._valid_dialogues)

    def epoch(self, phase: Phase, params: Params, rng: np.random.Generator) -> list[Batch]:
        """Dialogues of one shape go together, so a long one inflates no batch but its own."""
        batches: list[Indices] = []
        steps = _epoch_steps(len(self._train.labels), self._task.config.mle)
        while len(batches) < steps:
            order = np.concatenate([rng.permutation(own) for own in _by_shape(self._train).values()])
            one_pass = cut(order, phase.batch_size)
            batches += [one_pass[number] for number in rng.permutation(len(one_pass))]
        return [functools.partial(self._rounds, batch, phase) for batch in batches[:steps]]

    def validate(self, params: Params) -> Scores:
        return score(self._valid_dialogues, self._task.choose(params, self._valid))

    def _rounds(self, batch: Indices, phase: Phase) -> list[Labelled]:
        table, shape, count = self._train, self._train.shape(batch), devices.count()
        size = min(-(-min(phase.batch_size, len(table.labels)) // count), self._task.micro_batch_size(shape))
        total = sum((table.labels[dialogue] != NONE).sum() for dialogue in batch)
        rounds = devices.in_rounds(cut(batch, size), lambda: batch[:0])
        filled = functools.partial(fill, size=size, spare=batch[0])
        inputs = table.inputs([filled(group) for groups in rounds for group in groups], shape)

        def micro_batch(group: Indices) -> Labelled:
            labels = pad_rows((table.labels[dialogue] for dialogue in group), size, shape[0])
            return Labelled(inputs(filled(group)), labels, total)

        return [devices.shard([micro_batch(group) for group in devices.own(groups)]) for groups in rounds]


def _epoch_steps(dialogues: int, mle: MleConfig) -> int:
    return max(-(-dialogues // mle.batch_size), mle.fewest_steps)


def _by_shape(table: Table) -> dict[Shape, list[int]]:
    """Smallest first."""
    dialogues = defaultdict(list)
    for dialogue in range(len(table.labels)):
        dialogues[table.shape(np.array([dialogue]))].append(dialogue)
    return dict(sorted(dialogues.items()))
