"""The functions of a feature that statistics are made of, from its bins alone."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtri

from .._forest import BinnedFeatures, SparseBins
from .._inference.sparse_lines import Layout, sums_by
from .._inference.units import Units

Floats = NDArray[np.float64]
Function = TypeVar("Function")


class Levels(NamedTuple):
    """Which rows are in each level of some features."""

    indicators: Any  # Sparse, (features x levels, rows). It holds the rows' weights.
    n_levels: int
    defaults: NDArray[np.intp] | None  # For sparse features, the level of the rows not listed.

    def completed(self, sums: NDArray[Any], total: Any) -> NDArray[Any]:
        """Turn sums over the listed rows into (features, levels, ...) sums over all rows."""
        sums = sums.reshape(-1, self.n_levels, *sums.shape[1:])
        if self.defaults is not None:
            sums[np.arange(len(sums)), self.defaults] += total - sums.sum(axis=1)
        return sums


class _Functions(ABC, Generic[Function]):
    """Functions of a few features, made from tables of their value in each bin.

    A missing value takes the feature's mean. A category has no order, so its functions are 0.
    """

    def __init__(self, features: BinnedFeatures) -> None:
        self.features, bins = features, features.bins
        # Tables have a cell for each bin, and a last one for the missing values.
        self._width = int(features.n_bins.max()) + 1
        offsets, size = self._width * np.arange(len(bins)), self._width * len(bins)
        if isinstance(bins, SparseBins):
            self._cells = np.minimum(bins.bins, self._width - 1) + offsets[bins.features]
            self._default_cells = np.minimum(bins.default_bins, self._width - 1) + offsets
            counts = np.bincount(self._cells, minlength=size)
            counts[self._default_cells] = bins.n_rows - np.diff(bins.starts)
        else:
            self._cells = np.minimum(bins, self._width - 1) + offsets[:, None]
            counts = np.bincount(self._cells.ravel(), minlength=size)
        self._counts = counts.reshape(-1, self._width)[:, :-1]
        self._n_present = np.maximum(self._counts.sum(axis=1, keepdims=True), 1)

    @abstractmethod
    def _look_up(self, table: Floats) -> Function:
        """Make a function of a (features, bins + 1) table."""

    @cached_property
    def _quantiles(self) -> Floats:
        """Each bin's mid-rank, between 0 and 1."""
        mid_ranks = np.cumsum(self._counts, axis=1) - (self._counts - 1) / 2
        return np.where(self._counts > 0, mid_ranks / (self._n_present + 1), 0.5)

    @cached_property
    def _normal_scores(self) -> Floats:
        return np.asarray(ndtri(self._quantiles))

    def ranks(self) -> Function:
        """Return the mid-ranks, as a share of the rows."""
        return self._centred(self._quantiles)

    def normal_scores(self) -> Function:
        """Return the ranks as quantiles of a normal distribution."""
        return self._centred(self._normal_scores)

    def values(self) -> Function:
        """Return the values themselves, scaled so that their squares cannot overflow."""
        features = self.features
        if not len(features.bin_values):
            return self._look_up(np.zeros((len(features.bins), self._width)))
        bins = np.minimum(np.arange(self._width - 1), features.n_bins[:, None].astype(int) - 1)
        table = features.bin_values.take(features.value_starts[:, None] + bins, mode="clip")
        table = table / 2 - table[:, :1] / 2
        return self._centred(table / np.maximum(table[:, -1:], np.finfo(float).tiny))

    def curves(self) -> list[Function]:
        """Return polynomials of degree 2, 3 and 4. The higher ones are bounded, for stability."""
        centred = 2 * self._quantiles - 1
        squares = centred * centred
        tables = self._normal_scores**2, squares * centred, squares * squares
        return [self._centred(table) for table in tables]

    def bend(self) -> Function:
        """Return the squared distance from the median rank."""
        return self._centred((self._quantiles - 0.5) ** 2)

    def missingness(self) -> Function:
        """Return 1 where the value is missing."""
        table = np.zeros((len(self._counts), self._width))
        table[:, -1] = 1
        return self._look_up(table)

    def levels(self, n_ranges: int, weights: Floats) -> Levels:
        """Mark a category's levels, or `n_ranges` equally full ranges of a number.

        Missing values are level 0.
        """
        ranges = (self._quantiles * n_ranges).astype(np.intp)
        table = np.where(self.features.is_category[:, None], np.arange(self._width - 1), ranges)
        table, bins = np.pad(table + 1, ((0, 0), (0, 1))), self.features.bins
        (n_features, n_rows), levels = bins.shape, table.take(self._cells)
        if isinstance(bins, SparseBins):
            defaults = table.take(self._default_cells)
            count = int(levels.max(initial=defaults.max())) + 1
            parts: Any = weights[bins.rows], (levels + count * bins.features, bins.rows)
        else:
            defaults, count = None, int(levels.max()) + 1
            lines = (levels.T + count * np.arange(n_features)).ravel()
            parts = np.repeat(weights, n_features), lines, n_features * np.arange(n_rows + 1)
        return Levels(sparse.csc_array(parts, shape=(n_features * count, n_rows)), count, defaults)

    def _centred(self, table: Floats) -> Function:
        means = (table * self._counts).sum(axis=1, keepdims=True) / self._n_present
        is_ordered = ~self.features.is_category & (self.features.n_bins > 1)
        full = np.zeros((len(table), self._width))
        full[is_ordered, :-1] = (table - means)[is_ordered]
        return self._look_up(full)


class Basis(_Functions[Floats]):
    """Gives each function as an array of shape (features, rows)."""

    def __init__(self, features: BinnedFeatures) -> None:
        super().__init__(features.spread_out())

    def _look_up(self, table: Floats) -> Floats:
        return table.take(self._cells)


class Contrasts(_Functions[Any]):
    """Gives the units' contrasts of each function: as `SparseLines` if the features are sparse."""

    def __init__(self, features: BinnedFeatures, units: Units) -> None:
        super().__init__(features)
        self._units = units

    def _look_up(self, table: Floats) -> Any:
        bins = self.features.bins
        if not isinstance(bins, SparseBins):
            return self._units.contrasts(table.take(self._cells))
        layout, entries, shares = self._layout
        # A constant has no contrasts, so the default bin may as well be 0.
        table = table - table.take(self._default_cells)[:, None]
        return layout.centred(sums_by(entries, table.take(self._cells) * shares))

    @cached_property
    def _layout(self) -> tuple[Layout, NDArray[np.intp], Floats]:
        """Also the entry that each stored bin adds to, and its row's share in that."""
        units, bins = self._units, self.features.bins
        assert isinstance(bins, SparseBins)
        shares = units.membership.data[bins.rows]
        if units.weights is not None:
            shares *= units.weights[bins.rows] / units.margins.mean_weight
        of_entry = units.of_row[bins.rows]
        return *Layout.around(bins.features, of_entry, len(bins), units.margins), shares
