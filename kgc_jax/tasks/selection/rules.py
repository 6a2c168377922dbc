"""The baselines that have nothing to optimise."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kgc_jax.config.selection import SelectionConfig
from kgc_jax.data.selection import Reply, SelectionDialogue
from kgc_jax.metrics.accuracy import score
from kgc_jax.metrics.summary import Scores
from kgc_jax.models.selection.q2a import Q2A
from kgc_jax.models.selection.tfidf import TfIdf
from kgc_jax.tasks.selection.assets import write_assets
from kgc_jax.training.phases import Phase
from kgc_jax.training.updates import Params


@dataclass(frozen=True)
class RuleTask:
    """A task with no parameters and no phases."""

    config: SelectionConfig
    rule: Q2A | TfIdf
    phases: Sequence[Phase] = ()
    facts: Sequence[str] = ()
    param_shapes: Params = field(default_factory=dict)

    def initial_params(self) -> Params:
        return {}

    def save(self, folder: Path) -> None:
        write_assets(folder, self.rule)

    def knows(self, word: str) -> bool:
        return True

    def predict(self, params: Params, dialogues: Sequence[SelectionDialogue]) -> list[Reply]:
        return self.rule.predict(dialogues)

    def evaluate(self, params: Params, dialogues: Sequence[SelectionDialogue]) -> tuple[list[Reply], Scores]:
        predictions = self.predict(params, dialogues)
        return predictions, score(dialogues, predictions)
