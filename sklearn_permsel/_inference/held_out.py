"""Tests of cross-validated permutation importances."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from .pvalues import PValues, count_against

Floats = NDArray[np.float64]
Fold = tuple[NDArray[np.intp], NDArray[np.intp]]

_CELLS_PER_CHUNK = 2**14  # Its copies stay in the cache, and need no fresh memory.


class Rises(NamedTuple):
    """Some of the rises in loss, in one fold, when one feature at a time is shuffled."""

    fold: int
    features: NDArray[np.integer]
    rows: NDArray[np.integer]
    amounts: Floats  # Amounts for the same feature and row add up.


class HeldOutSummary(NamedTuple):
    """The rises in loss by fold, and their mean and its standard error over units."""

    fold_importances: Floats
    unit_means: Floats
    standard_errors: Floats
    n_units: float  # With weights, how many equal units would be as precise.


class RiseTotals:
    """Adds up rises by fold and by unit: a row or, with groups, a group.

    Every mean is weighted by the rows' `weights`. A group weighs the mean of its rows.
    """

    def __init__(
        self, n_features: int, folds: list[Fold], units: NDArray[np.intp], weights: Floats
    ) -> None:
        self._weights = weights
        self._fold_weights = np.array([weights[test].sum() for _, test in folds])
        self._by_fold = np.zeros((len(folds), n_features))
        # A row counts once, however often it is held out, and so does a unit.
        times_held_out = np.bincount(
            np.concatenate([test for _, test in folds]), minlength=len(units)
        )
        rows = np.flatnonzero(times_held_out)
        self._unit_of, self._share_of = np.zeros(len(units), np.intp), np.zeros(len(units))
        _, self._unit_of[rows], sizes = np.unique(
            units[rows], return_inverse=True, return_counts=True
        )
        self._share_of[rows] = weights[rows] / (times_held_out[rows] * sizes[self._unit_of[rows]])
        self._unit_weights = np.bincount(self._unit_of[rows], weights[rows]) / sizes
        # Lines are handed out as features turn up, so unused ones never become real memory.
        self._by_unit = np.zeros((n_features, len(sizes)), np.float32)
        self._line_of, self._n_lines = np.full(n_features, -1), 0
        self._scale = 0.0

    def add(self, rises: Rises) -> None:
        """Take in some rises."""
        _, features, rows, amounts = rises
        np.add.at(self._by_fold[rises.fold], features, amounts * self._weights.take(rows))
        is_new = np.zeros(len(self._line_of), np.bool_)
        is_new[features] = True
        new = np.flatnonzero(is_new & (self._line_of < 0))
        self._line_of[new] = self._n_lines + np.arange(len(new))
        self._n_lines += len(new)
        # Keeps float32 in range, whatever the units of y.
        self._scale = self._scale or float(np.abs(amounts).max(initial=0))
        cells = self._line_of.take(features) * self._by_unit.shape[1] + self._unit_of.take(rows)
        amounts = amounts * self._share_of.take(rows) / (self._scale or 1)
        np.add.at(self._by_unit.ravel(), cells, amounts.astype(np.float32))

    def summarise(self) -> HeldOutSummary:
        """Finish the sums."""
        n_features, n_units = self._by_unit.shape
        shares = self._unit_weights / self._unit_weights.sum()
        means, variances = np.zeros((2, n_features))
        used = np.flatnonzero(self._line_of >= 0)
        size = max(1, _CELLS_PER_CHUNK // n_units)
        for part in np.split(used, range(size, len(used), size)):
            rises = self._by_unit[self._line_of[part]].astype(np.float64) * self._scale
            means[part], variances[part] = _mean_and_its_variance(
                rises / self._unit_weights, shares
            )
        # One fold's test rows are another's training rows, so the units are not independent.
        # Without the factor 2, the paired test rejected 8% at a nominal 5%.
        errors, n_effective = np.sqrt(2 * variances), 1 / (shares**2).sum()
        return HeldOutSummary(self._by_fold.T / self._fold_weights, means, errors, n_effective)


def _mean_and_its_variance(rises: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """Average (features, units) rises, with weights that add up to 1.

    The variance is the larger of the sandwich estimate and the one that pools all units; with
    equal weights they agree. The few heavy rows of a rare class often share a binary feature's
    value by chance, and the sandwich alone then rejected 17% at a nominal 5%.
    """
    means, concentration = (rises * shares).sum(axis=1), (shares**2).sum()
    sandwich = (((rises - means[:, None]) * shares) ** 2).sum(axis=1) / (1 - concentration)
    return means, np.maximum(sandwich, rises.var(axis=1, ddof=1) * concentration)


def t_scores(summary: HeldOutSummary) -> Floats:
    """Express each mean rise in standard errors. No rise at all scores 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(summary.unit_means == 0, 0, summary.unit_means / summary.standard_errors)


def paired_test(scores: Floats, n_units: float) -> PValues:
    """Run a one-sided t-test. A feature whose shuffling changed nothing gets p = 1."""
    pvalues = np.where(scores == 0, 1, stdtr(n_units - 1, -scores))
    return PValues(pvalues, np.zeros(len(scores), np.bool_))


def janitza_test(importances: Floats) -> PValues:
    """Count against the negative importances, their mirror images and the zeros."""
    negative = importances[importances < 0]
    null = np.concatenate([negative, -negative, importances[importances == 0]])
    return count_against(importances, null)
