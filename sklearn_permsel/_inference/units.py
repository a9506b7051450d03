"""What a shuffle moves, and what it leaves in place."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .linear import project_off, span, unit_length
from .shuffles import (
    first_rows_of,
    moves_between_groups,
    permute_within,
    resample_within,
    rows_of_donors,
)
from .sparse_lines import Margins

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Units:
    """Shuffles exchange units (rows, or whole groups) within blocks (everything, or like rows).

    Statistics leave out what no shuffle moves: the blocks' means, and the fit on the covariates.
    """

    of_row: NDArray[np.intp]
    blocks: NDArray[np.intp]  # For each unit.
    covariates: Floats  # (columns, units): orthonormal, and centred in each block.
    weights: Floats | None = None  # For each row.
    # Parts of the blocks in which y differs in spread and skew, but under the null not in mean.
    # Shuffles within them would keep their means, and hide what sets them apart. So each band
    # is centred and resampled with replacement.
    bands: NDArray[np.intp] | None = None

    @classmethod
    def from_groups(
        cls, y: NDArray[np.number], groups: NDArray[np.intp] | None, weights: Floats | None = None
    ) -> Self:
        """Make the groups the units if y belongs to them, and else the blocks."""
        if groups is None:
            of_row, blocks = np.arange(len(y)), np.zeros(len(y), np.intp)
        elif moves_between_groups(y, groups):
            of_row, blocks = groups, np.zeros(groups.max() + 1, np.intp)
        else:
            of_row, blocks = np.arange(len(y)), groups
        return cls(of_row, blocks, np.empty((0, len(blocks))), weights)

    def conditioned(self, blocks: NDArray[np.intp], covariates: Floats) -> Self:
        """Return the same units in other blocks, and with other (columns, units) covariates."""
        units = replace(self, blocks=blocks, covariates=covariates[:0])
        return replace(units, covariates=span(units.centred(covariates)))

    @property
    def count(self) -> int:
        """The number of units."""
        return len(self.blocks)

    @property
    def are_groups(self) -> bool:
        """Whether any unit has several rows."""
        return self.count < len(self.of_row)

    @property
    def degrees_of_freedom(self) -> int:
        """The dimension of what the shuffles move."""
        return max(1, self.count - int(self.blocks.max()) - 1 - len(self.covariates))

    @cached_property
    def membership(self) -> Any:
        """A sparse (rows, units) matrix that averages the rows of each unit."""
        return _averaging_matrix(self.of_row)

    @cached_property
    def first_rows(self) -> NDArray[np.intp]:
        """The first row of each unit."""
        return first_rows_of(self.of_row)

    @cached_property
    def margins(self) -> Margins:
        """What `contrasts` removes, for lines that are kept sparse."""
        weights = np.ones(self.count) if self.weights is None else self.means(self.weights[None])[0]
        return Margins(self.blocks, weights, self.covariates)

    @cached_property
    def _block_membership(self) -> Any:
        return _averaging_matrix(self.blocks)

    def draw_permutations(self, count: int, rng: np.random.Generator) -> NDArray[np.int32]:
        """Return (count, units) indices of whose y a unit takes. The first changes nothing."""
        if self.bands is None:
            permutations = permute_within(self.blocks, count, rng)
        else:
            permutations = resample_within(self.bands, count, rng)
        permutations[0] = np.arange(self.count)
        return permutations

    def of_rows(self, permutations: NDArray[np.int32]) -> NDArray[np.int32]:
        """Turn permutations of the units into the rows from which each row takes its y."""
        return rows_of_donors(self.of_row, permutations) if self.are_groups else permutations

    def shuffled(self, column: Floats, permutations: NDArray[np.int32]) -> Floats:
        """Return (permutations, units) versions of a centred column, each as long as it is.

        Each is freed of the covariates again (Freedman and Lane), as the real one was.
        """
        lines = column.take(permutations)
        if self.bands is not None:
            means = np.bincount(self.bands, column) / np.bincount(self.bands)
            lines[(permutations != np.arange(self.count)).any(axis=1)] -= means[self.bands]
            lines = self.centred_in_blocks(lines)
        elif not len(self.covariates):
            return lines
        return unit_length(project_off(lines, self.covariates), 1e-100) * np.linalg.norm(column)

    def means(self, values: Floats) -> Floats:
        """Reduce (columns, rows) to (columns, units)."""
        return np.asarray(values @ self.membership) if self.are_groups else values

    def centred(self, values: Floats) -> Floats:
        """Subtract from (columns, units) the blocks' means and the fit on the covariates."""
        return project_off(self.centred_in_blocks(values), self.covariates)

    def centred_in_blocks(self, values: Floats) -> Floats:
        """Subtract the blocks' means alone."""
        return values - self._block_means(values).astype(values.dtype, copy=False)

    def contrasts(self, values: Floats) -> Floats:
        """Reduce (columns, rows) to (columns, units) that are weighted, and then centred."""
        if self.weights is None:
            return self.centred(self.means(values))
        sums, weights = self.means(values * self.weights), self.means(self.weights[None])
        sums = sums - weights * (self._block_means(sums) / self._block_means(weights))
        return project_off(sums, self.covariates)

    def _block_means(self, values: Floats) -> Floats:
        if not self.blocks.any():
            return np.asarray(values.mean(axis=1, keepdims=True))
        # The product comes in Fortran order, which would slow all that follows.
        return np.ascontiguousarray(values @ self._block_membership).take(self.blocks, axis=1)


def _averaging_matrix(labels: NDArray[np.intp]) -> Any:
    shares = 1 / np.bincount(labels)[labels]
    return sparse.csr_array((shares, labels, np.arange(len(labels) + 1)))
