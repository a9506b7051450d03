"""What a shuffle moves, and what it leaves in place."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._inference.shuffles import moves_between_groups

Floats = NDArray[np.float64]


class Units:
    """Shuffles exchange units (rows, or whole groups) within blocks (everything, or a group).

    A block's mean is the same in every shuffle, so statistics leave it out.
    """

    def __init__(
        self, y: NDArray[np.number], groups: NDArray[np.intp] | None, weights: Floats | None
    ) -> None:
        self.are_groups = moves_between_groups(y, groups)
        self.of_row = groups if groups is not None and self.are_groups else np.arange(len(y))
        self.count = int(self.of_row.max()) + 1
        self.blocks = np.zeros(self.count, np.intp) if groups is None or self.are_groups else groups
        self.weights = weights

    @property
    def degrees_of_freedom(self) -> int:
        """The dimension of what the shuffles move."""
        return max(1, self.count - int(self.blocks.max()) - 1)

    @cached_property
    def membership(self) -> Any:
        """A sparse (rows, units) matrix that averages the rows of each unit."""
        return _averaging_matrix(self.of_row)

    @cached_property
    def _block_membership(self) -> Any:
        return _averaging_matrix(self.blocks)

    def permutations(self, shuffles: NDArray[np.int32]) -> NDArray[np.integer]:
        """Turn shuffles of the rows into (shuffles, units) permutations."""
        if not self.are_groups:
            return shuffles
        return self.of_row[shuffles[:, np.unique(self.of_row, return_index=True)[1]]]

    def means(self, values: Floats) -> Floats:
        """Reduce (columns, rows) to (columns, units)."""
        return np.asarray(values @ self.membership) if self.are_groups else values

    def centred(self, values: Floats) -> Floats:
        """Subtract the blocks' means from (columns, units)."""
        return values - self._block_means(values)

    def contrasts(self, values: Floats) -> Floats:
        """Reduce (columns, rows) to weighted (columns, units) that sum to zero in each block."""
        if self.weights is None:
            return self.centred(self.means(values))
        sums, weights = self.means(values * self.weights), self.means(self.weights[None])
        return sums - weights * (self._block_means(sums) / self._block_means(weights))

    def _block_means(self, values: Floats) -> Floats:
        if not self.blocks.any():
            return np.asarray(values.mean(axis=1, keepdims=True))
        return np.asarray((values @ self._block_membership)[:, self.blocks])


def _averaging_matrix(labels: NDArray[np.intp]) -> Any:
    shares = 1 / np.bincount(labels)[labels]
    return sparse.csr_array((shares, labels, np.arange(len(labels) + 1)))
