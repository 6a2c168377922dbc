"""A generation model as the training loop and the commands see it."""

import functools
import logging
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np

from kgc_jax.config.generation import GenerationConfig
from kgc_jax.data.dialogue import Dialogue, Prediction, Turn
from kgc_jax.data.table import NONE, TurnTable, build_table
from kgc_jax.errors import UserError
from kgc_jax.metrics.scores import score
from kgc_jax.metrics.summary import Scores
from kgc_jax.models.generation.catalogue import model_class
from kgc_jax.models.generation.generator import Generator
from kgc_jax.pretrained.encoder import Encoder, pretrained_weights
from kgc_jax.tasks.generation.batches import Epoch, training_turns
from kgc_jax.tasks.generation.encodings import Encodings, look_up
from kgc_jax.tasks.generation.predictor import Predictor
from kgc_jax.tasks.generation.schedule import schedule
from kgc_jax.training import devices
from kgc_jax.training.loop import Batch
from kgc_jax.training.phases import Phase
from kgc_jax.training.updates import Params

log = logging.getLogger(__name__)

# From these sizes bfloat16 is the faster on a CPU: the output layer's in training, and the width at test time.
_LARGE_OUTPUT, _LARGE_ENCODER = 2**21, 512


class GenerationTask:
    """A config's model, with its schedule and its way of predicting."""

    def __init__(self, config: GenerationConfig, encoder: Encoder) -> None:
        self.config, self.tokenizer, self._encoder = config, encoder.tokenizer, encoder
        model = model_class(config.model)(
            config.model, encoder.architecture, self.tokenizer.special, remat=config.remat
        )
        width = (
            encoder.architecture.hidden_size
            if model.reads.encoder == "pretrained"
            else getattr(config.model, "width", 0)
        )
        _check_sizes(config, model, width)
        training = devices.compute_dtype(config.dtype, width * encoder.architecture.vocab_size >= _LARGE_OUTPUT)
        self.model = model.clone(dropout=config.model.dropout, dtype=training)
        self.inference = model.clone(dtype=devices.compute_dtype(config.dtype, width >= _LARGE_ENCODER))
        self.predictor = Predictor(self.inference, self.tokenizer, config)
        self._made_up = self.table([Dialogue(id="", turns=[Turn(query="", response="a", gold=[])])])
        self.train = self._made_up  # The real one is set before training, since rates and first values depend on it.

    @functools.cached_property
    def phases(self) -> list[Phase]:
        turns = training_turns(self.train, self.model.reads)
        examples = len(np.unique(self.train.dialogue[turns]) if self.model.reads.whole_dialogues else turns)
        modules = self.param_shapes.keys() - self.model.counted_params(self._made_up).keys()
        return schedule(self.model, self.config, sorted(modules), examples)

    @functools.cached_property
    def param_shapes(self) -> Params:
        return jax.eval_shape(self._init, jax.random.key(0))

    def initial_params(self) -> Params:
        """The pretrained encoder, if the model has one, and random values for the rest."""
        given = self.model.counted_params(self.train)
        if self.model.reads.encoder == "pretrained":
            given["encoder"] = pretrained_weights(self.config.model.encoder, self.param_shapes["encoder"])
        init = jax.jit(lambda key: {name: tree for name, tree in self._init(key).items() if name not in given})
        return init(jax.random.key(self.config.seed)) | given

    def save(self, folder: Path) -> None:
        self._encoder.save(folder)

    def table(self, dialogues: Sequence[Dialogue]) -> TurnTable:
        return build_table(dialogues, self.tokenizer, self.config.data)

    def predict(self, params: Params, dialogues: Sequence[Dialogue]) -> list[Prediction]:
        table = self.table(dialogues)
        table.targets.lengths[:] = 0  # Nothing is to be scored.
        return self.predictor(params, table, self.predictor.encode(params, table))[0]

    def evaluate(self, params: Params, dialogues: Sequence[Dialogue]) -> tuple[list[Prediction], Scores]:
        table = self.table(dialogues)
        predictions, perplexity = self.predictor(params, table, self.predictor.encode(params, table))
        return predictions, score(dialogues, predictions, perplexity)

    def _init(self, key: jax.Array) -> Params:
        """Touch every parameter, by computing the loss, or else the choice, of one turn."""
        reads = self.model.reads
        epoch = Epoch(
            self.inference, {}, self.config, self._made_up, Phase("", range(0), 1, []), np.random.default_rng(0)
        )
        texts, batch = jax.tree.map(jax.numpy.asarray, epoch.example())

        def touch(model: Generator) -> None:
            encodings = Encodings.of(texts, *model.encode(texts)) if reads.encoder else None
            whole = look_up(batch, encodings)
            _ = model.terms(whole) if reads.dialogue else model.choose(whole.context)

        return dict(self.inference.init(key, method=touch)["params"])


class GenerationTraining:
    """A task with its training and validation data, and the encodings of both while they hold."""

    def __init__(self, task: GenerationTask, train: TurnTable, valid: Sequence[Dialogue]) -> None:
        self._task, self._train, self._valid_dialogues = task, train, valid
        self._train_cache: Encodings | None = None
        self._valid_cache: Encodings | None = None
        self._strip_counts = functools.cache(self._first_epochs_counts)
        _check_data(train, task.model)

    @functools.cached_property
    def _valid(self) -> TurnTable:
        return self._task.table(self._valid_dialogues)

    def epoch(self, phase: Phase, params: Params, rng: np.random.Generator) -> list[Batch]:
        table, epoch = self._train, self._draw(phase, params, rng)
        if phase.frozen is False:
            self._train_cache = self._valid_cache = None
            return [functools.partial(epoch.unencoded, turns, self._strip_counts(phase)) for turns in epoch.batches]
        if self._train_cache is None:
            sentences = {"gold": table.gold_rows, "pool": table.sentence_rows, None: table.gold_rows[:0]}
            with_states = np.concatenate([epoch.view.state_rows(), sentences[self._task.model.reads.knowledge]])
            self._train_cache = self._task.predictor.encode(params, table, with_states)
        return [functools.partial(epoch.cached, turns, self._train_cache) for turns in epoch.batches]

    def validate(self, params: Params) -> Scores:
        if self._valid_cache is None:
            self._valid_cache = self._task.predictor.encode(params, self._valid)
        predictions, perplexity = self._task.predictor(params, self._valid, self._valid_cache)
        return score(self._valid_dialogues, predictions, perplexity, with_meteor=False)

    def _draw(self, phase: Phase, params: Params, rng: np.random.Generator) -> Epoch:
        return Epoch(self._task.model, params, self._task.config, self._train, phase, rng)

    def _first_epochs_counts(self, phase: Phase) -> list[int]:
        return self._draw(phase, {}, phase.rng(self._task.config.seed, phase.epochs.start)).strip_counts()


def _check_data(train: TurnTable, model: Generator) -> None:
    labelled, answered = train.gold != NONE, train.targets.lengths > 0
    if model.reads.knowledge == "gold":
        if not labelled.any():
            raise UserError("No training turn has a `gold` field, and this model learns from labelled turns.")
        if not labelled.all():
            log.info("%d training turn(s) have no `gold`, and teach neither choice nor reply.", (~labelled).sum())
        if not answered[labelled].any():
            log.warning("No labelled training turn has a `response`, so the model learns to choose but not to reply.")
    elif not answered.any():
        raise UserError("No training turn has a `response`, and this model learns from responses.")


def _check_sizes(config: GenerationConfig, model: Generator, width: int) -> None:
    if width % (heads := getattr(config.model, "decoder_heads", 1)):
        raise UserError(f"model.decoder_heads={heads} must divide the model's width, {width}.")
    if model.reads.dialogue in ("joined", "joined ids") and config.data.context_length < 2:
        raise UserError("This model reads the dialogue as one text, so data.context_length must be at least 2.")
    for key in ("query_length", "knowledge_length", "response_length", "context_length"):
        length, positions = getattr(config.data, key), model.bert.max_position_embeddings
        if model.reads.encoder == "pretrained" and length > positions:
            raise UserError(f"data.{key}={length} exceeds the encoder's {positions} positions.")
