"""Freeing features of the covariates and of their own past.

Were y alone adjusted, a stand-in for a covariate would still help a true feature to predict it.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc

from .._inference.linear import orthonormal, project_off, span
from .time_series import Series

Floats = NDArray[np.float64]

_LEVEL = 0.01  # A feature that shows no dependence at this level keeps its values.
_N_IMPUTATIONS = 4
_ROUNDING = 1e-12
_MIN_BAND_SIZE = 15
_MIN_TIED_SHARE = 0.1


class FeatureAdjustment:
    """Adjusts columns as they are read, and records in `is_dependent` which ones needed it.

    A residual is free of the covariates in its mean only: that of a zero count is a function of
    them. Linear statistics need no more. A forest reads the covariates back from it, so with
    `for_forest` a column is also given the same distribution at every level of its fit.
    """

    def __init__(
        self, design: Floats, series: Series | None, n_features: int, for_forest: bool
    ) -> None:
        self._series, self._for_forest = series, for_forest
        self._has_past = np.ones(design.shape[1], np.bool_) if series is None else series.steps > 0
        self._basis = span(np.vstack([np.ones(design.shape[1]), design]) * self._has_past)
        self.is_dependent = np.zeros(n_features, np.bool_)

    def __call__(
        self, values: NDArray[np.floating], positions: NDArray[np.intp], is_category: bool
    ) -> NDArray[np.floating]:
        """Adjust (features, rows) numbers, or one category's levels. Gaps stay gaps."""
        is_missing = np.isnan(values)
        centred = _centred(self._score_levels(values[0])[None] if is_category else values)
        residuals = self._residuals(centred)
        # The mean would put a gap far from the fit, and leave part of the dependence in.
        for _ in range(_N_IMPUTATIONS * bool(is_missing.any())):
            centred -= residuals * is_missing
            residuals = self._residuals(centred)
        is_counted = self._has_past & ~is_missing
        total, left = (np.sum(part**2, axis=1, where=is_counted) for part in (centred, residuals))
        n_free = np.maximum(is_counted.sum(axis=1) - self._n_terms - 1, 1)
        n_terms = self._n_terms * (max(np.nanmax(values, initial=1), 1) if is_category else 1)
        explained = np.maximum(total - left, 0)
        ratios = explained * n_free / np.maximum(left * n_terms, _ROUNDING * total + 1e-300)
        self.is_dependent[positions] = depends = fdtrc(n_terms, n_free, ratios) < _LEVEL

        adjusted = values.astype(np.float64) if depends.any() else values
        for line in np.flatnonzero(depends):
            rows = ~is_missing[line]
            # Rounding error must not part rows that have the same value and covariates.
            rest = np.round(residuals[line, rows], 10)
            if left[line] <= _ROUNDING * total[line]:  # The covariates say all about it.
                adjusted[line, rows] = 0
            elif self._for_forest:
                own, rng = centred[line, rows], np.random.default_rng(positions[line])
                is_tied = is_category or _has_many_ties(own)
                strength = explained[line] / total[line] * len(own)
                donors = _equalise(own if is_tied else rest, own - rest, strength, rng)
                adjusted[line, rows] = (values[line, rows] if is_tied else rest)[donors]
            elif not is_category:
                adjusted[line, rows] = rest
        return adjusted

    @property
    def _n_terms(self) -> int:
        return max(
            1, len(self._basis) - 1 + (0 if self._series is None else len(self._series.lags))
        )

    def _residuals(self, values: Floats) -> Floats:
        def freed(lines: Floats) -> Floats:
            return project_off(lines * self._has_past, self._basis)

        residuals = freed(values)
        if self._series is not None:
            for past in orthonormal([freed(values[:, lag]) for lag in self._series.lags]):
                residuals -= past * np.einsum("ij,ij->i", past, residuals)[:, None]
        return residuals

    def _score_levels(self, codes: NDArray[np.floating]) -> Floats:
        """Replace each level by the number that the covariates predict best."""
        levels = np.nan_to_num(codes, nan=-1).astype(np.intp) + 1
        sizes = np.maximum(np.bincount(levels), 1)
        sums = np.array([np.bincount(levels, line) for line in self._basis], float)
        sums -= np.outer(sums.sum(axis=1), sizes / len(levels))
        scores = np.linalg.svd(sums / np.sqrt(sizes), full_matrices=False)[2][0] / np.sqrt(sizes)
        return np.where(levels > 0, scores[levels], np.nan)


def _centred(values: NDArray[np.floating]) -> Floats:
    """Return the values minus their mean, scaled to at most 1, and 0 where they are missing."""
    halves = values.astype(np.float64) / 2
    shifted = halves - np.fmin.reduce(halves, axis=1, keepdims=True)
    shifted /= np.fmax(np.fmax.reduce(shifted, axis=1, keepdims=True), np.finfo(float).tiny)
    is_present = ~np.isnan(shifted)
    sums = shifted.sum(axis=1, keepdims=True, where=is_present)
    means = sums / np.maximum(is_present.sum(axis=1, keepdims=True), 1)
    return np.where(is_present, shifted - means, 0)


def _has_many_ties(values: Floats) -> bool:
    return bool(np.unique(values, return_counts=True)[1].max() >= _MIN_TIED_SHARE * len(values))


def _equalise(
    values: Floats, fit: Floats, strength: float, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Return the row whose value each row takes: that of its quantile within its band of `fit`.

    Ties break at random. A stronger dependence, n times R squared, takes more bands.
    """
    count = len(values)
    n_bands = int(np.clip(2 * strength ** (1 / 3), 1, max(1, count // _MIN_BAND_SIZE)))
    ordered_fit = np.sort(fit := np.round(fit, 9))
    mid_ranks = np.searchsorted(ordered_fit, fit) + np.searchsorted(ordered_fit, fit, "right") - 1
    bands = mid_ranks * n_bands // (2 * count)
    order, sizes = np.lexsort((rng.random(count), values, bands)), np.bincount(bands)
    places = np.empty(count)
    places[order] = np.arange(count) + rng.random(count)
    quantiles = (places - (np.cumsum(sizes) - sizes)[bands]) / sizes[bands]
    return np.argsort(values, kind="stable")[np.argsort(np.argsort(quantiles))]
