"""The functions of a feature that statistics are made of, from its bins alone."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from .._forest import MISSING_BIN, BinnedFeatures

Floats = NDArray[np.float64]


class Basis:
    """Functions of a few features, each of shape (features, rows).

    A missing value takes the feature's mean. A category has no order, so its functions are 0.
    """

    def __init__(self, features: BinnedFeatures) -> None:
        self.features = features
        # Tables have an entry for each bin, and a last one for the missing values.
        self._width = int(features.n_bins.max()) + 1
        offsets = self._width * np.arange(len(features.bins))[:, None]
        self._entries = np.minimum(features.bins, self._width - 1) + offsets
        counts = np.bincount(self._entries.ravel(), minlength=self._width * len(offsets))
        self._counts = counts.reshape(-1, self._width)[:, :-1]
        self._n_present = np.maximum(self._counts.sum(axis=1, keepdims=True), 1)

    @cached_property
    def _quantiles(self) -> Floats:
        """Each bin's mid-rank, between 0 and 1."""
        mid_ranks = np.cumsum(self._counts, axis=1) - (self._counts - 1) / 2
        return np.where(self._counts > 0, mid_ranks / (self._n_present + 1), 0.5)

    @cached_property
    def _normal_scores(self) -> Floats:
        return np.asarray(ndtri(self._quantiles))

    def ranks(self) -> Floats:
        """Return the mid-ranks, as a share of the rows."""
        return self._by_row(self._quantiles)

    def normal_scores(self) -> Floats:
        """Return the ranks as quantiles of a normal distribution."""
        return self._by_row(self._normal_scores)

    def values(self) -> Floats:
        """Return the values themselves, scaled so that their squares cannot overflow."""
        features = self.features
        if not len(features.bin_values):
            return np.zeros(features.bins.shape)
        bins = np.minimum(np.arange(self._width - 1), features.n_bins[:, None].astype(int) - 1)
        table = features.bin_values.take(features.value_starts[:, None] + bins, mode="clip")
        table = table / 2 - table[:, :1] / 2
        return self._by_row(table / np.maximum(table[:, -1:], np.finfo(float).tiny))

    def curves(self) -> list[Floats]:
        """Return polynomials of degree 2, 3 and 4. The higher ones are bounded, for stability."""
        centred = 2 * self._quantiles - 1
        squares = centred * centred
        tables = self._normal_scores**2, squares * centred, squares * squares
        return [self._by_row(table) for table in tables]

    def bend(self) -> Floats:
        """Return the squared distance from the median rank."""
        return self._by_row((self._quantiles - 0.5) ** 2)

    def missingness(self) -> Floats:
        """Return 1 where the value is missing."""
        return (self.features.bins == MISSING_BIN).astype(float)

    def levels(self, n_ranges: int) -> NDArray[np.intp]:
        """Number a category's levels, or `n_ranges` equally full ranges of a number.

        Missing values are level 0.
        """
        ranges = (self._quantiles * n_ranges).astype(np.intp)
        table = np.where(self.features.is_category[:, None], np.arange(self._width - 1), ranges)
        return np.pad(table + 1, ((0, 0), (0, 1))).take(self._entries)

    def _by_row(self, table: Floats) -> Floats:
        means = (table * self._counts).sum(axis=1, keepdims=True) / self._n_present
        is_ordered = ~self.features.is_category & (self.features.n_bins > 1)
        full = np.zeros((len(table), self._width))
        full[is_ordered, :-1] = (table - means)[is_ordered]
        return full.take(self._entries)
