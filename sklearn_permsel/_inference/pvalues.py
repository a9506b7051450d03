"""What all tests share: counting against a null."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class PValues(NamedTuple):
    """P-values, and which of them are as small as their null can make them."""

    values: NDArray[np.float64]
    at_limit: NDArray[np.bool_]


def counted(n_at_least: NDArray[np.integer], n_null: int) -> PValues:
    """Count the observed value as one of the null's, so that the test is valid and p > 0."""
    return PValues((n_at_least + 1) / (n_null + 1), n_at_least == 0)


def tie_threshold(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the least that counts as at least `values`: rounding must not break a tie."""
    return values - 1e-9 * np.abs(values)


def count_against(values: NDArray[np.float64], null: NDArray[np.float64]) -> PValues:
    """Test each value against one null sample that they all share."""
    n_below = np.searchsorted(np.sort(null, axis=None), tie_threshold(values))
    return counted(null.size - n_below, null.size)


def spread_out(pvalues: PValues, is_tested: NDArray[np.bool_]) -> PValues:
    """Give the features that were not tested a p-value of 1."""
    full = PValues(np.ones(len(is_tested)), np.zeros(len(is_tested), np.bool_))
    full.values[is_tested], full.at_limit[is_tested] = pvalues
    return full


def is_at_most(pvalues: NDArray[np.float64], alpha: float) -> NDArray[np.bool_]:
    """Compare with a level that a p-value may equal but for rounding."""
    return tie_threshold(pvalues) <= alpha
