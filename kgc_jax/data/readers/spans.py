"""Holl-E labels a stretch of text; these rules, which are SKT's (Kim et al., 2020), turn it into sentences."""

import functools
import re
from collections.abc import Sequence


@functools.lru_cache(maxsize=4096)
def bare(text: str) -> str:
    """Only word characters and white space."""
    return re.sub(r"[^\w\s]", "", text)


def overlap(a: str, b: str) -> float:
    """The F1 of two texts' sets of words."""
    ours, theirs = set(bare(a).split()), set(bare(b).split())
    return 2 * len(ours & theirs) / max(len(ours) + len(theirs), 1)


def best_match(span: str, response: str, candidates: Sequence[str]) -> int:
    """The first candidate that is most like the span, or like the response if none shares a word with the span."""
    scores = [overlap(span, text) for text in candidates]
    if not any(scores):
        scores = [overlap(response, text) for text in candidates]
    return scores.index(max(scores))


def covered(span: str, response: str, candidates: Sequence[str], prose: bool) -> slice:
    """The candidates that a span stands for. Only in prose, a plot or a review, can that be several."""
    target, texts = bare(span), [bare(text) for text in candidates]
    holding = [index for index, text in enumerate(texts) if target in text]
    if len(holding) == 1:
        return slice(holding[0], holding[0] + 1)
    inside = [index for index, text in enumerate(texts) if text in target]
    if holding or not prose or not inside or inside[-1] - inside[0] >= len(inside):
        best = best_match(span, response, candidates)
        return slice(best, best + 1)
    start, stop = inside[0], inside[-1] + 1
    run = " ".join(texts[start:stop])
    if len(inside) > 1 and len(target) > len(run):  # The span spills over into a neighbour.
        same_end, same_start = (target.split()[end] == run.split()[end] for end in (-1, 0))
        start -= same_end or not same_start
        stop += not same_end
    return slice(max(start, 0), stop)
