"""From looks at features to looks at groups of them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .._inference.hypotheses import Hypotheses
from .combination import MAX_LOG_DOUBLE, Look
from .tails import calibrate_by_stratum, chi_squared_deviance

Floats = NDArray[np.floating]

_SUMMED = ("line", "ranks", "levels", "curve")  # Where many weak effects are likely.


def group_looks(look: Look, hypotheses: Hypotheses, strata: NDArray[np.intp]) -> Iterator[Look]:
    """Look for a strong member by the mean of 1/p, and for many weak ones by the sum of -log p."""
    calibrate_by_stratum(look.values, look.applies, strata)
    counts = hypotheses.sums(look.applies * 1.0)
    evidence = np.exp(np.minimum(look.values, MAX_LOG_DOUBLE, dtype=float)) * look.applies[:, None]
    means = hypotheses.sums(evidence) / np.maximum(counts, 1)[:, None]
    yield look._replace(values=np.log(np.maximum(means, 1)).astype(np.float32), applies=counts > 0)
    if look.name in _SUMMED:
        summed = _as_chi_squared(hypotheses.sums(look.values))
        yield look._replace(name=f"summed {look.name}", values=summed, applies=counts > 1)


def _as_chi_squared(sums: Floats) -> Floats:
    """Match each group's mean and variance, which depend on its size and its correlations.

    They come from y and the shuffles alike, with the largest value cut to the second largest.
    """
    trimmed = np.minimum(sums, np.partition(sums, -2, axis=1)[:, -2:-1])
    means, variances = trimmed.mean(axis=1), np.maximum(trimmed.var(axis=1), 1e-6)
    return chi_squared_deviance(sums * (2 * means / variances)[:, None], 2 * means**2 / variances)
