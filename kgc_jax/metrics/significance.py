"""How far a mean over turns can be trusted."""

import numpy as np
import scipy.stats
from jaxtyping import Float, Int

Values = Float[np.ndarray, " turns"]

_RESAMPLES = 1000


def interval(values: Values, dialogues: Int[np.ndarray, " turns"]) -> tuple[float, float]:
    """The 95% interval of the mean, by a bootstrap over dialogues, since a dialogue's turns are not independent."""
    _, dialogues = np.unique(dialogues, return_inverse=True)
    sums, counts, rng = np.bincount(dialogues, values), np.bincount(dialogues), np.random.default_rng(0)
    draws = (rng.integers(len(sums), size=len(sums)) for _ in range(_RESAMPLES))
    low, high = np.percentile([sums[draw].sum() / counts[draw].sum() for draw in draws], [2.5, 97.5])
    return float(low), float(high)


def paired_p_value(ours: Values, theirs: Values) -> float:
    """Of a two-sided paired t-test; 1 where there is no difference, or only one turn."""
    if len(ours) < 2 or np.allclose(ours, theirs):
        return 1.0
    return float(scipy.stats.ttest_rel(ours, theirs).pvalue)


def fleiss_kappa(votes: Int[np.ndarray, "items answers"]) -> float | None:
    """Over the items that several raters have answered; None if there are none, or if all answers are the same."""
    votes = votes[votes.sum(axis=1) > 1]
    if not len(votes) or (chance := np.square(votes.sum(axis=0) / votes.sum()).sum()) == 1:
        return None
    raters = votes.sum(axis=1)
    agreement = ((votes * (votes - 1)).sum(axis=1) / (raters * (raters - 1))).mean()
    return float((agreement - chance) / (1 - chance))
