"""DukeNet as the training loop and the commands see it."""

import functools
import logging
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np

from kgc_jax.config.generation import GenerationConfig
from kgc_jax.data.dialogue import Dialogue, Prediction
from kgc_jax.data.packing import cut
from kgc_jax.data.sampling import sample_pools, shuffle_turns
from kgc_jax.data.table import NONE, TurnTable, build_table
from kgc_jax.errors import UserError
from kgc_jax.metrics.scores import Scores, score
from kgc_jax.models.generation.dukenet import DukeNet
from kgc_jax.pretrained.encoder import Encoder, pretrained_weights
from kgc_jax.tasks.generation.batches import Batcher
from kgc_jax.tasks.generation.dukenet_phases import dukenet_phases
from kgc_jax.tasks.generation.encodings import Encodings
from kgc_jax.tasks.generation.predictor import Predictor
from kgc_jax.training import devices
from kgc_jax.training.loop import Batch
from kgc_jax.training.phases import Phase
from kgc_jax.training.updates import Params

log = logging.getLogger(__name__)


class GenerationTask:
    """A config's model, with its schedule and its way of predicting."""

    def __init__(self, config: GenerationConfig, encoder: Encoder) -> None:
        _check_sizes(config, encoder)
        self.config, self.tokenizer, self._encoder = config, encoder.tokenizer, encoder
        dtype = devices.compute_dtype(config.dtype)
        self.model = DukeNet(config.model, encoder.architecture, config.model.dropout, dtype, config.remat)
        self.phases = dukenet_phases(self.model, config)
        self.predictor = Predictor(self.model, self.tokenizer, config)

    @functools.cached_property
    def param_shapes(self) -> Params:
        return jax.eval_shape(self._init, jax.random.key(0))

    def initial_params(self) -> Params:
        """The pretrained encoder, and random values for the rest."""
        encoder = pretrained_weights(self.config.model.encoder, self.param_shapes["encoder"])
        init = jax.jit(lambda key: {name: tree for name, tree in self._init(key).items() if name != "encoder"})
        return init(jax.random.key(self.config.seed)) | {"encoder": encoder}

    def save(self, folder: Path) -> None:
        self._encoder.save(folder)

    def table(self, dialogues: Sequence[Dialogue]) -> TurnTable:
        return build_table(dialogues, self.tokenizer, self.config.data)

    def evaluate(self, params: Params, dialogues: Sequence[Dialogue]) -> tuple[list[Prediction], Scores]:
        table = self.table(dialogues)
        predictions, perplexity = self.predictor(params, table, self.predictor.encode(params, table))
        return predictions, score(dialogues, predictions, perplexity)

    def _init(self, key: jax.Array) -> Params:
        return self.model.clone(dropout=0.0).init(key)["params"]


class GenerationTraining:
    """A task with its training and validation data, and the encodings of both while they hold."""

    def __init__(self, task: GenerationTask, train: TurnTable, valid: Sequence[Dialogue]) -> None:
        self._task, self._train, self._valid_dialogues = task, train, valid
        self._train_cache: Encodings | None = None
        self._valid_cache: Encodings | None = None
        labelled = train.gold != NONE
        if not labelled.any():
            raise UserError("No training turn has a `gold` field, and DukeNet learns from labelled turns.")
        if not labelled.all():
            log.info("%d training turn(s) have no `gold`, and teach only the tracker.", (~labelled).sum())
        if not train.targets.lengths[labelled].any():
            log.warning("No labelled training turn has a `response`, so the model learns to choose but not to reply.")

    @functools.cached_property
    def _valid(self) -> TurnTable:
        return self._task.table(self._valid_dialogues)

    def epoch(self, phase: Phase, params: Params, rng: np.random.Generator) -> list[Batch]:
        table, config = self._train, self._task.config
        pools = sample_pools(table, config.data.train_pool_size, rng)
        order = shuffle_turns(table, rng, keep_dialogues=not phase.frozen)
        batches = cut(order, phase.batch_size)
        batcher = Batcher(table, pools, phase, config, self._task.tokenizer.special.bos)
        if not phase.frozen:
            self._train_cache = self._valid_cache = None
            return [functools.partial(batcher.unencoded, turns) for turns in batches]
        if self._train_cache is None:
            memories = np.concatenate([table.query_rows[order], table.gold_rows[order]])
            self._train_cache = self._task.predictor.encode(params, table, memories)
        return [functools.partial(batcher.cached, turns, self._train_cache) for turns in batches]

    def validate(self, params: Params) -> Scores:
        if self._valid_cache is None:
            self._valid_cache = self._task.predictor.encode(params, self._valid)
        predictions, perplexity = self._task.predictor(params, self._valid, self._valid_cache)
        return score(self._valid_dialogues, predictions, perplexity, with_meteor=False)


def _check_sizes(config: GenerationConfig, encoder: Encoder) -> None:
    width, positions = encoder.architecture.hidden_size, encoder.architecture.max_position_embeddings
    if width % config.model.decoder_heads:
        raise UserError(f"model.decoder_heads={config.model.decoder_heads} must divide the encoder's width, {width}.")
    for key in ("query_length", "knowledge_length", "response_length"):
        if getattr(config.data, key) > positions:
            raise UserError(f"data.{key}={getattr(config.data, key)} exceeds the encoder's {positions} positions.")
