"""The metrics of response selection."""

from collections.abc import Sequence
from itertools import islice

from kgc_jax.data.selection import Reply, SelectionDialogue
from kgc_jax.metrics.summary import Scores, TurnScores, means, percent


def score(dialogues: Sequence[SelectionDialogue], predictions: Sequence[Reply]) -> Scores:
    """`predictions` has one entry a turn, in order. Turns without a response are left out."""
    by_turn = turn_scores(dialogues, predictions)
    hits = iter(by_turn["accuracy"])
    by_dialogue = ([hit for hit in islice(hits, len(own.turns)) if hit is not None] for own in dialogues)
    scores: Scores = {"turns": len(predictions)}
    return scores | means(by_turn) | percent("dialogue_accuracy", (all(own) for own in by_dialogue if own))


def turn_scores(dialogues: Sequence[SelectionDialogue], predictions: Sequence[Reply]) -> TurnScores:
    pairs = zip((turn.response for dialogue in dialogues for turn in dialogue.turns), predictions, strict=True)
    return {"accuracy": [response == reply.response if response else None for response, reply in pairs]}


def ceiling(train: Sequence[SelectionDialogue], test: Sequence[SelectionDialogue]) -> float:
    """The best accuracy of a model that can give only responses that it was trained on."""
    taught = {turn.response for dialogue in train for turn in dialogue.turns}
    reachable = (turn.response in taught for dialogue in test for turn in dialogue.turns if turn.response)
    return percent("ceiling", reachable).get("ceiling") or 0.0
