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
from kgc_jax.metrics.summary import Scores, percent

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
        choices = [[text for answer in own for text in answer.right_choices] for own in answers]
        hits = [p.knowledge in right for p, right in zip(predictions, choices, strict=True) if right]
        references = [[overlap.normalise(a.response) for a in own if a.response is not None] for own in answers]
        return percent("hit@1", hits) | _reply_scores(replies, references, with_meteor)

    scores: Scores = {"turns": len(turns)}
    scores |= against([[turn, *turn.references] for turn in turns]) | _tracker_scores(dialogues, predictions)
    scores |= {f"distinct{n}": 100 * overlap.distinct(replies, n) for n in (1, 2)}
    if perplexity is not None:
        scores["perplexity"] = perplexity
    if any(turn.references for turn in turns):
        scores |= {f"single_{name}": value for name, value in against([[turn] for turn in turns]).items()}
    return scores


def _tracker_scores(dialogues: Sequence[Dialogue], predictions: Sequence[Prediction]) -> Scores:
    before = [turn for dialogue in dialogues for turn in (None, *dialogue.turns[:-1])]
    hits = [p.tracked in t.right_choices for p, t in zip(predictions, before, strict=True) if t and t.right_choices]
    if not hits:
        return {}
    return percent("tracker_hit@1", hits) | percent("tracker_hit@1_all", hits + [True] * len(dialogues))


def _reply_scores(replies: Sequence[Words], references: Sequence[Sequence[Words]], with_meteor: bool) -> Scores:
    pairs = [(reply, own) for reply, own in zip(replies, references, strict=True) if own]
    if not pairs:
        return {}
    with warnings.catch_warnings(action="ignore"):  # NLTK warns of each unsmoothed zero.
        bleu = [sentence_bleu(own, reply, list(_BLEU_WEIGHTS.values())) for reply, own in pairs]
    scores: Scores = {}
    for name, values in zip(_BLEU_WEIGHTS, zip(*bleu, strict=True), strict=True):
        scores |= percent(name, values)
    streams = list(zip_longest(*([" ".join(words) for words in own] for _, own in pairs)))
    scores["sacrebleu"] = sacrebleu.corpus_bleu([" ".join(reply) for reply, _ in pairs], streams, force=True).score
    for name, metric in _AGAINST_BEST_REFERENCE.items():
        scores |= percent(name, (max(metric(reply, words) for words in own) for reply, own in pairs))
    if with_meteor:
        meteor = load_meteor()
        scores |= percent("meteor", (meteor(own, reply) for reply, own in pairs)) if meteor else {"meteor": None}
    return scores
