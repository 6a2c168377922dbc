"""The metrics of response selection."""

from collections.abc import Sequence

from kgc_jax.data.selection import Reply, SelectionDialogue
from kgc_jax.metrics.summary import Scores, percent


def score(dialogues: Sequence[SelectionDialogue], predictions: Sequence[Reply]) -> Scores:
    """`predictions` has one entry a turn, in order. Turns without a response are left out."""
    turns = [(number, turn) for number, dialogue in enumerate(dialogues) for turn in dialogue.turns]
    hits = [(n, turn.response == p.response) for (n, turn), p in zip(turns, predictions, strict=True) if turn.response]
    failed = {number for number, hit in hits if not hit}
    scores: Scores = {"turns": len(turns)}
    scores |= percent("accuracy", (hit for _, hit in hits))
    return scores | percent("dialogue_accuracy", (number not in failed for number in dict(hits)))


def ceiling(train: Sequence[SelectionDialogue], test: Sequence[SelectionDialogue]) -> float:
    """The best accuracy of a model that can give only responses that it was trained on."""
    taught = {turn.response for dialogue in train for turn in dialogue.turns}
    reachable = (turn.response in taught for dialogue in test for turn in dialogue.turns if turn.response)
    return percent("ceiling", reachable).get("ceiling") or 0.0
