"""The Python API, which the top-level package hands on."""

from kgc_jax.api.conversation import Conversation, Knowledge, Reply
from kgc_jax.api.model import Model, load, train
from kgc_jax.data.dialogue import Passage
from kgc_jax.errors import UserError
from kgc_jax.experiment.evaluate import evaluate

__all__ = ["Conversation", "Knowledge", "Model", "Passage", "Reply", "UserError", "evaluate", "load", "train"]
