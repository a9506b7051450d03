"""Tests of real importances (features,) against shuffled ones (features, shuffles)."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from .pvalues import PValues, count_against, counted, tie_threshold

Floats = NDArray[np.float64]

# Features are pooled with those whose commonest value has a similar share. Rare binary
# features have heavier tails, and among others got tiny p-values ten times too often.
_STRATUM_EDGES = (0.25, 0.85)


def empirical_test(real: Floats, null: Floats) -> PValues:
    """Count each feature's own shuffles."""
    return counted((null >= tie_threshold(real)[:, None]).sum(axis=1), null.shape[1])


def normal_test(real: Floats, null: Floats) -> PValues:
    """Take the tail of a normal fitted to each feature's shuffles, unless they are all equal."""
    pvalues = empirical_test(real, null)
    deviations = null_deviations(null)
    varies = deviations > 0
    scores = (real - null.mean(axis=1))[varies] / deviations[varies]
    pvalues.values[varies], pvalues.at_limit[varies] = ndtr(-scores), False
    return pvalues


def pooled_test(real: Floats, null: Floats, strata: NDArray[np.intp]) -> PValues:
    """Count each standardised importance against the shuffles of all similar features.

    A feature that beats the shuffles of every stratum counts against them all. Otherwise a
    lone binary column among thousands of genes could never survive a correction.
    """
    pvalues = PValues(np.empty(len(real)), np.empty(len(real), np.bool_))
    scores, highest_null = np.empty(len(real)), -np.inf
    for stratum in np.unique(strata):
        members = strata == stratum
        scores[members] = standard_scores(real[members], null[members])
        pool = leave_one_out_scores(null[members])
        pvalues.values[members], pvalues.at_limit[members] = count_against(scores[members], pool)
        highest_null = max(highest_null, pool.max())
    pvalues.values[tie_threshold(scores) > highest_null] = 1 / (null.size + 1)
    return pvalues


def strata_of(commonest_share: Floats) -> NDArray[np.intp]:
    """Number the sets of features that are pooled."""
    return np.digitize(commonest_share, _STRATUM_EDGES)


def standard_scores(real: Floats, null: Floats) -> Floats:
    """Express each importance in standard deviations of its shuffles."""
    deviations = null_deviations(null)
    return np.asarray((real - null.mean(axis=1)) / np.maximum(deviations, _floor(deviations)))


def null_deviations(null: Floats) -> Floats:
    """Return each feature's standard deviation, or 0 if it has none."""
    deviations = null.std(axis=1, ddof=min(1, null.shape[1] - 1))
    # Equal values differ from their mean by rounding, which must not pass for a spread.
    return np.where(deviations > 1e-9 * np.abs(null[:, 0]), deviations, 0)


def _floor(deviations: Floats) -> float:
    """Features that are almost never used have a deviation near 0, and would swamp the tail."""
    positive = deviations[deviations > 0]
    # Without any spread, the shuffles say nothing: every score is then 0.
    return float(np.median(positive)) if len(positive) else np.inf


def leave_one_out_scores(null: Floats) -> Floats:
    """Standardise each shuffle by the others, as the real value is."""
    count = null.shape[1]
    centred = null - null.mean(axis=1, keepdims=True)
    distances = centred * (count / (count - 1))
    variances = ((centred**2).sum(axis=1, keepdims=True) - centred * distances) / (count - 2)
    return np.asarray(
        distances / np.sqrt(np.maximum(variances, _floor(null_deviations(null)) ** 2))
    )


def max_t_pvalues(real: Floats, null: Floats) -> Floats:
    """Return Westfall and Young's step-down adjusted p-values."""
    values = np.column_stack([real, null])
    # Standardising by all values alike keeps the real one exchangeable with the shuffles.
    deviations = null_deviations(values)
    values -= values.mean(axis=1, keepdims=True)
    values /= np.maximum(deviations, _floor(deviations))[:, None]
    weakest_first = np.argsort(values[:, 0], kind="stable")
    maxima = np.maximum.accumulate(values[weakest_first, 1:], axis=0)
    steps = empirical_test(values[weakest_first, 0], maxima).values
    adjusted = np.empty(len(real))
    adjusted[weakest_first] = np.maximum.accumulate(steps[::-1])[::-1]
    return adjusted
