"""Corrections for testing many features."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import false_discovery_control

CORRECTIONS = ("fdr_bh", "fdr_by", "holm")


def adjust(
    pvalues: NDArray[np.float64], is_tested: NDArray[np.bool_], correction: str | None
) -> NDArray[np.float64]:
    """Adjust the p-values of the tested features, and copy the others."""
    adjusted, tested = pvalues.copy(), pvalues[is_tested]
    if correction == "holm":
        adjusted[is_tested] = _holm(tested)
    elif correction is not None:
        method = correction.removeprefix("fdr_")
        adjusted[is_tested] = false_discovery_control(tested, method=method)
    return adjusted


def _holm(pvalues: NDArray[np.float64]) -> NDArray[np.float64]:
    order = np.argsort(pvalues)
    adjusted = np.empty(len(pvalues))
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(pvalues), 0, -1))
    return np.minimum(adjusted, 1)
