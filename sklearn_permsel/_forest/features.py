"""The features as the engine reads them: one byte a cell."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .arrays import Bools, Floats, Indices, Int64s, UInt8s
from .sparse_bins import SparseBins, count_fullest

MAX_FEATURES = 2**22  # With their shadows, within what `sampling.random_below` can draw.
MAX_BINS = 255
MISSING_BIN = 255
_CELLS_PER_CHUNK = 2**17
_ENTRIES_PER_CHUNK, _SPARSE_FEATURES_PER_CHUNK = 2**18, 512


class BinnedFeatures(NamedTuple):
    """X with each value replaced by its bin. The searches rely on every bin holding some row."""

    bins: UInt8s | SparseBins  # (features, rows)
    n_bins: UInt8s  # Not counting MISSING_BIN.
    has_missing: Bools
    is_category: Bools
    value_starts: Int64s  # Where each feature's part of `bin_values` starts.
    bin_values: Floats  # Ascending within a feature; they place the thresholds.

    def take(self, features: Indices | slice) -> "BinnedFeatures":
        """Keep only the given features."""
        return BinnedFeatures._make([*(part[features] for part in self[:-1]), self.bin_values])

    @property
    def is_sparse(self) -> bool:
        """Whether the bins are `SparseBins`."""
        return isinstance(self.bins, SparseBins)

    def spread_out(self) -> "BinnedFeatures":
        """Return the same features with a byte for every cell."""
        return self._replace(bins=np.asarray(self.bins))

    def chunks(self, most: int = _SPARSE_FEATURES_PER_CHUNK) -> list[slice]:
        """Cut the features into runs whose temporary copies stay small.

        A run of sparse features has about `most` of them, or fewer if they have many entries.
        """
        if not isinstance(self.bins, SparseBins):
            return feature_chunks(*self.bins.shape)
        sizes = np.maximum(np.diff(self.bins.starts), _ENTRIES_PER_CHUNK // most)
        firsts = np.unique((np.cumsum(sizes) - sizes) // _ENTRIES_PER_CHUNK, return_index=True)[1]
        return [slice(*ends) for ends in pairwise([*firsts, len(sizes)])]

    def is_constant(self) -> Bools:
        """Tell which features can never split."""
        return self.n_bins + self.has_missing.astype(int) < 2

    def commonest_share(self) -> Floats:
        """Return the share of the rows in each feature's fullest bin."""
        fullest = [count_fullest(self.bins[chunk]) for chunk in self.chunks()]
        return np.concatenate(fullest) / self.bins.shape[1]

    def excess_correlation(self) -> float:
        """Return the mean squared rank correlation of two features, beyond that of noise."""
        rows = np.arange(self.bins.shape[1])[:: 1 + self.bins.shape[1] // 300]
        # The squares of the features' correlations add up to those of this small matrix.
        gram, count = np.zeros((len(rows), len(rows))), 0
        for chunk in feature_chunks(len(self.bins), len(rows)):
            part = self.bins[chunk]
            bins = part.at_rows(rows) if isinstance(part, SparseBins) else part[:, rows]
            lines = bins.astype(float)
            lines -= lines.mean(axis=1, keepdims=True)
            norms = np.sqrt(np.einsum("ij,ij->i", lines, lines))
            lines /= np.where(norms > 0, norms, 1)[:, None]
            gram, count = gram + lines.T @ lines, count + int(np.count_nonzero(norms))
        return float(((gram**2).sum() - count) / max(1, count * (count - 1)) - 1 / (len(rows) - 1))


def feature_chunks(n_features: int, n_rows: int) -> list[slice]:
    """Cut the features into runs whose temporary copies stay small."""
    width = max(1, _CELLS_PER_CHUNK // max(n_rows, 64))
    return [slice(start, start + width) for start in range(0, n_features, width)]
