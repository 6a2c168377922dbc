"""A trained model."""

import functools
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from kgc_jax.api.conversation import Conversation, Knowledge, Reply, Source
from kgc_jax.api.knowledge import Facts, Sentences
from kgc_jax.config.files import default_workdir, load_config
from kgc_jax.config.keys import for_evaluation, override
from kgc_jax.config.schema import Config
from kgc_jax.data.dialogue import Dialogue
from kgc_jax.data.readers.conversions import DEFAULT
from kgc_jax.data.selection import SelectionDialogue
from kgc_jax.errors import UserError
from kgc_jax.experiment import train as training
from kgc_jax.experiment.workdir import Workdir
from kgc_jax.tasks.generation.responder import Responder
from kgc_jax.tasks.generation.task import GenerationTask
from kgc_jax.tasks.task import Task, family_of
from kgc_jax.training import devices
from kgc_jax.training.updates import Params

Location = str | os.PathLike[str]
History = Iterable[tuple[str, str]]


class Model:
    def __init__(self, task: Task, params: Params) -> None:
        self.task, self._params = task, devices.replicate(params)

    @property
    def config(self) -> Config:
        return self.task.config

    def read(self, knowledge: Source = None) -> Knowledge:
        """Read and encode knowledge once, for any number of replies and conversations."""
        if isinstance(self.task, GenerationTask):
            return Sentences(self, self._responder, knowledge)
        return Facts(self, knowledge)

    def reply(self, message: str, history: History = (), knowledge: Knowledge | Source = None) -> Reply:
        """`history` is the earlier messages, each with its response."""
        return self.conversation(knowledge, history).say(message)

    def conversation(self, knowledge: Knowledge | Source = None, history: History = ()) -> Conversation:
        if not isinstance(knowledge, Knowledge):
            knowledge = self.read(knowledge)
        if knowledge.owner is not self:
            raise UserError("This knowledge was read by another model; call `read` on this one.")
        return Conversation(knowledge, history)

    def predict(self, dialogues: Location | Iterable[Any]) -> list[Reply]:
        """A reply for each turn, given the true history. `dialogues` is a file, or the records of one as dicts."""
        if isinstance(dialogues, str | os.PathLike):
            dialogues = family_of(self.config).read_file(Path(dialogues).expanduser(), DEFAULT)
        kind: Any = Dialogue if isinstance(self.task, GenerationTask) else SelectionDialogue
        try:
            checked = [own if isinstance(own, kind) else msgspec.convert(own, kind) for own in dialogues]
        except msgspec.ValidationError as error:
            raise UserError(f"A dialogue is faulty: {error}.") from None
        predictions = self.task.predict(self._params, checked) if checked else []
        return [Reply(**msgspec.structs.asdict(prediction)) for prediction in predictions]

    @functools.cached_property
    def _responder(self) -> Responder:
        assert isinstance(self.task, GenerationTask)
        return Responder(self.task, self._params)


def load(workdir: Location, checkpoint: str | int = "best", overrides: Mapping[str, Any] | None = None) -> Model:
    """From a run's workdir, an export, or the name of an export on huggingface.co."""
    found = Workdir.find(workdir)
    config = for_evaluation(found.config(), overrides or {})
    task = family_of(config).load(config, found.assets)
    return Model(task, found.weights().params(str(checkpoint), task.param_shapes)[1])


def train(
    config: Location | Config, workdir: Location | None = None, overrides: Mapping[str, Any] | None = None
) -> Model:
    """As `kgc train` does, resuming if need be. Gives the best checkpoint."""
    if not isinstance(config, Config):
        config, workdir = load_config(os.fspath(config)), workdir or default_workdir(os.fspath(config))
    if workdir is None:
        raise UserError("A config that has no name needs a workdir.")
    training.train(override(config, overrides or {}), workdir)
    return load(workdir)
