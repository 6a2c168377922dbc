"""All metrics of generation on a split, as one flat mapping. A metric that the data cannot support is left out."""

import functools
import warnings
from collections.abc import Callable, Sequence
from itertools import zip_longest

import sacrebleu
from nltk.translate.bleu_score import sentence_bleu

from kgc_jax.data.dialogue import Dialogue, Prediction, Reference
from kgc_jax.metrics import overlap
from kgc_jax.metrics.meteor import load_meteor
from kgc_jax.metrics.overlap import Words
from kgc_jax.metrics.summary import Scores, TurnScores, means, percent

_BLEU_WEIGHTS = {f"bleu{n}": (1 / n,) * n for n in range(1, 5)}
_AGAINST_BEST_REFERENCE: dict[str, Callable[[Words, Words], float]] = {
    "rouge1": functools.partial(overlap.rouge_n, n=1),
    "rouge2": functools.partial(overlap.rouge_n, n=2),
    "rougeL": overlap.rouge_l,
    "f1": overlap.unigram_f1,
}


def score(
    dialogues: Sequence[Dialogue],
    predictions: Sequence[Prediction],
    perplexity: float | None = None,
    with_meteor: bool = True,
) -> Scores:
    """`predictions` has one entry a turn, in order."""
    turns = [turn for dialogue in dialogues for turn in dialogue.turns]
    replies = [overlap.normalise(prediction.response) for prediction in predictions]

    def against(answers: list[list[Reference]]) -> Scores:
        references = _references(answers)
        by_turn = _hits(answers, predictions) | _overlaps(replies, references, with_meteor)
        return means(by_turn) | _corpus_bleu(replies, references)

    scores: Scores = {"turns": len(turns)}
    scores |= against([[turn, *turn.references] for turn in turns]) | _tracker_scores(dialogues, predictions)
    if with_meteor and "f1" in scores:
        scores.setdefault("meteor", None)
    scores |= {f"distinct{n}": 100 * overlap.distinct(replies, n) for n in (1, 2)}
    if perplexity is not None:
        scores["perplexity"] = perplexity
    if any(turn.references for turn in turns):
        scores |= {f"single_{name}": value for name, value in against([[turn] for turn in turns]).items()}
    return scores


def turn_scores(dialogues: Sequence[Dialogue], predictions: Sequence[Prediction]) -> TurnScores:
    """The metrics that are means over turns: against all references, and if there are several, the turn's own too."""
    turns = [turn for dialogue in dialogues for turn in dialogue.turns]
    replies = [overlap.normalise(prediction.response) for prediction in predictions]

    def against(answers: list[list[Reference]]) -> TurnScores:
        return _overlaps(replies, _references(answers), with_meteor=True) | _hits(answers, predictions)

    scores = against([[turn, *turn.references] for turn in turns]) | _tracker_hits(dialogues, predictions)
    if any(turn.references for turn in turns):
        scores |= {f"single_{name}": values for name, values in against([[turn] for turn in turns]).items()}
    return scores


def _references(answers: Sequence[Sequence[Reference]]) -> list[list[Words]]:
    return [[overlap.normalise(answer.response) for answer in own if answer.response is not None] for own in answers]


def _hits(answers: Sequence[Sequence[Reference]], predictions: Sequence[Prediction]) -> TurnScores:
    if predictions[0].knowledge is None:
        return {}
    choices = ([text for answer in own for text in answer.right_choices] for own in answers)
    return {"hit@1": [p.knowledge in right if right else None for p, right in zip(predictions, choices, strict=True)]}


def _tracker_hits(dialogues: Sequence[Dialogue], predictions: Sequence[Prediction]) -> TurnScores:
    if predictions[0].tracked is None:
        return {}
    before = (turn.right_choices if turn else [] for dialogue in dialogues for turn in (None, *dialogue.turns[:-1]))
    return {"tracker_hit@1": [p.tracked in own if own else None for p, own in zip(predictions, before, strict=True)]}


def _tracker_scores(dialogues: Sequence[Dialogue], predictions: Sequence[Prediction]) -> Scores:
    hits = [hit for own in _tracker_hits(dialogues, predictions).values() for hit in own if hit is not None]
    return percent("tracker_hit@1", hits) | percent("tracker_hit@1_all", hits + [True] * len(dialogues) if hits else [])


def _overlaps(replies: Sequence[Words], references: Sequence[Sequence[Words]], with_meteor: bool) -> TurnScores:
    meteor = load_meteor() if with_meteor and any(references) else None

    def of_turn(reply: Words, own: Sequence[Words]) -> dict[str, float]:
        scores = dict(zip(_BLEU_WEIGHTS, sentence_bleu(own, reply, list(_BLEU_WEIGHTS.values())), strict=True))
        scores |= {name: max(metric(reply, words) for words in own) for name, metric in _AGAINST_BEST_REFERENCE.items()}
        return scores | ({"meteor": meteor(own, reply)} if meteor else {})

    with warnings.catch_warnings(action="ignore"):  # NLTK warns of each unsmoothed zero.
        turns = [of_turn(reply, own) if own else {} for reply, own in zip(replies, references, strict=True)]
    return {name: [scores.get(name) for scores in turns] for name in max(turns, key=len)}


def _corpus_bleu(replies: Sequence[Words], references: Sequence[Sequence[Words]]) -> Scores:
    texts = [" ".join(reply) for reply, own in zip(replies, references, strict=True) if own]
    streams = list(zip_longest(*([" ".join(words) for words in own] for own in references if own)))
    return {"sacrebleu": sacrebleu.corpus_bleu(texts, streams, force=True).score} if texts else {}
