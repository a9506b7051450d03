"""Lines that would be sparse if they had not been centred.

Centring subtracts a multiple of one direction for each block and for each covariate. So a line is
known by a few *entries*: its values at the units where it stands out, and those multiples. It is
multiplied by columns that have *margins*: their own products with these directions.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

_CANCELLATION = 1e-9


def sums_by(labels: Indices, values: Floats, count: int = 0) -> Floats:
    """Add up the values of each label. With no values, `bincount` would return integers."""
    return np.bincount(labels, values, count).astype(np.float64, copy=False)


@dataclass(frozen=True)
class Margins:
    """The directions that centring removes."""

    blocks: Indices  # For each unit.
    weights: Floats  # For each unit. A block's direction is its units' weights.
    covariates: Floats  # (columns, units), orthonormal.

    @cached_property
    def mean_weight(self) -> float:
        """The root of the weights' mean square."""
        return float(np.sqrt(np.mean(self.weights**2)))

    @cached_property
    def squared(self) -> "Margins":
        """The margins for the squares of lines."""
        return replace(self, weights=self.heights**2)

    @cached_property
    def heights(self) -> Floats:
        """The weights, scaled to a mean square of 1, so that multiples of them can be rounded."""
        return self.weights / self.mean_weight

    @cached_property
    def block_sums(self) -> Floats:
        """The sums of the heights, and of their squares, (2, blocks)."""
        return np.array([np.bincount(self.blocks, self.heights**power) for power in (1, 2)])

    @cached_property
    def of_covariates(self) -> Floats:
        """The covariates as columns, with their margins."""
        return self.appended_to(self.covariates.T)

    @property
    def first_covariate(self) -> int:
        """Its place, after the units and the blocks."""
        return len(self.blocks) + self.block_sums.shape[1]

    @property
    def n_places(self) -> int:
        """The number of units and margins."""
        return self.first_covariate + len(self.covariates) + 1

    def appended_to(self, columns: NDArray[Any]) -> NDArray[Any]:
        """Extend (units, ...) columns by a row for each direction, and their weighted total."""
        n_units, dtype = len(self.blocks), columns.dtype
        extended = np.empty((self.n_places, *columns.shape[1:]), dtype)
        extended[:n_units] = columns
        flat = extended.reshape(self.n_places, extended.size // self.n_places)
        by_block = sparse.csc_array(
            (self.heights.astype(dtype), self.blocks, np.arange(n_units + 1))
        )
        flat[n_units : self.first_covariate] = sums = by_block @ flat[:n_units]
        # BLAS would round these in its own way.
        covariates = self.covariates.astype(dtype)
        flat[self.first_covariate : -1] = np.einsum("cu,us->cs", covariates, flat[:n_units])
        flat[-1] = sums.sum(axis=0) * self.mean_weight
        return extended


@dataclass(frozen=True)
class Layout:
    """The entries of some lines, ordered by place: units, then blocks, then covariates."""

    margins: Margins
    n_lines: int
    lines: Indices  # Of each entry.
    places: Indices
    block_entries: Indices  # For each entry at a unit, that of its line and its block.

    @classmethod
    def around(
        cls, lines: Indices, units: Indices, n_lines: int, margins: Margins
    ) -> tuple["Layout", Indices]:
        """Make room for lines that stand out at these units; return the entry of each pair too."""
        at_units, entries = np.unique(units * n_lines + lines, return_inverse=True)
        units, lines = np.divmod(at_units, n_lines)
        block_places = len(margins.blocks) + margins.blocks[units]
        at_blocks, block_entries = np.unique(block_places * n_lines + lines, return_inverse=True)
        rest = np.arange(margins.first_covariate * n_lines, (margins.n_places - 1) * n_lines)
        places, lines = np.divmod(np.concatenate([at_units, at_blocks, rest]), n_lines)
        return cls(margins, n_lines, lines, places, len(at_units) + block_entries), entries

    @cached_property
    def _heights(self) -> Floats:
        return self.margins.heights[self.places[: len(self.block_entries)]]

    @cached_property
    def _at_blocks(self) -> slice:
        first, stop = len(self.block_entries), len(self.places)
        return slice(first, stop - self.n_lines * len(self.margins.covariates))

    @cached_property
    def _block_sums(self) -> Floats:
        return self.margins.block_sums[:, self.places[self._at_blocks] - len(self.margins.blocks)]

    @cached_property
    def _starts(self) -> Indices:
        return np.append(0, np.cumsum(np.bincount(self.places, minlength=self.margins.n_places)))

    @cached_property
    def metric(self) -> Floats:
        """What each entry's square adds to that of a line's length.

        A block's entry stands for its other units, and the fit on covariates is taken away.
        """
        metric = np.ones(len(self.places))
        others = self._block_sums[1] - self._sum_blocks(self._heights**2)
        metric[self._at_blocks], metric[self._at_blocks.stop :] = np.maximum(others, 0), -1
        return metric

    def _sum_blocks(self, at_units: Floats) -> Floats:
        return sums_by(self.block_entries, at_units, self._at_blocks.stop)[self._at_blocks]

    def centred(self, at_units: Floats) -> "SparseLines":
        """Centre lines that are zero except for their entries at units."""
        values = np.zeros(len(self.places))
        values[self._at_blocks] = -self._sum_blocks(at_units) / self._block_sums[0]
        values[: len(at_units)] = at_units + values[self.block_entries] * self._heights
        if len(self.margins.covariates):
            fits = self.matrix(values) @ self.margins.of_covariates
            values[self._at_blocks.stop :] = -fits.T.ravel()
        return SparseLines(self, values)

    def matrix(self, values: NDArray[np.floating]) -> Any:
        """Return the sparse (lines, places) matrix that multiplies columns with margins."""
        values = values.copy()
        values[: len(self.block_entries)] -= values[self.block_entries] * self._heights
        shape = self.n_lines, self.margins.n_places
        return sparse.csc_array((values, self.lines, self._starts), shape=shape)


@dataclass(frozen=True)
class SparseLines:
    """Stands in for a (lines, units) array, in sums, scalings and products."""

    layout: Layout
    values: Floats  # Of the entries. Those at units include their block's part.

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.layout.margins.blocks)

    def __len__(self) -> int:
        return self.layout.n_lines

    def __mul__(self, factors: Floats) -> "SparseLines":
        """Scale each line, by (lines, 1) factors."""
        return SparseLines(self.layout, self.values * factors.take(self.layout.lines))

    def __sub__(self, other: "SparseLines") -> "SparseLines":
        return SparseLines(self.layout, self.values - other.values)

    def any(self, axis: int | None = None) -> Any:
        """Tell whether any entry is not zero: in each line, if an `axis` is given."""
        if axis is None:
            return self.values.any()
        return np.bincount(self.layout.lines, np.abs(self.values), len(self)) > 0

    def dots(self, other: "SparseLines") -> Floats:
        """Return each line's product with the same line of another."""
        lines, terms = self.layout.lines, self.values * other.values * self.layout.metric
        dots = sums_by(lines, terms, len(self))
        if len(self.layout.margins.covariates):
            noise = _CANCELLATION * np.bincount(lines, np.abs(terms), len(self))
            dots[(dots if other is self else np.abs(dots)) < noise] = 0
        return dots

    def squared(self) -> "SparseLines":
        """Square each value. Only lines without covariates stay sparse that way."""
        values, margins = self.values**2, self.layout.margins.squared
        values[len(self.layout.block_entries) :] *= margins.mean_weight
        return SparseLines(replace(self.layout, margins=margins), values)
