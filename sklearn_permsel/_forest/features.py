"""The features as the engine reads them: one byte a cell."""

from typing import Any, NamedTuple

import numpy as np

from .._memory_limit import require_memory
from .arrays import Bools, Floats, Indices, Int64s, UInt8s

MAX_FEATURES = 2**22  # With their shadows, within what `sampling.random_below` can draw.
MAX_BINS = 255
MISSING_BIN = 255
_CELLS_PER_CHUNK = 2**17


class BinnedFeatures(NamedTuple):
    """X with each value replaced by its bin. The searches rely on every bin holding some row."""

    bins: UInt8s  # (features, rows)
    n_bins: UInt8s  # Not counting MISSING_BIN.
    has_missing: Bools
    is_category: Bools
    value_starts: Int64s  # Where each feature's part of `bin_values` starts.
    bin_values: Floats  # Ascending within a feature; they place the thresholds.

    def take(self, features: Indices) -> "BinnedFeatures":
        """Keep only the given features."""
        return BinnedFeatures._make([*(part[features] for part in self[:-1]), self.bin_values])

    def is_constant(self) -> Bools:
        """Tell which features can never split."""
        return self.n_bins + self.has_missing.astype(int) < 2

    def commonest_share(self) -> Floats:
        """Return the share of the rows in each feature's fullest bin."""
        shares = []
        for chunk in feature_chunks(*self.bins.shape):
            bins = self.bins[chunk]
            cells = bins + 256 * np.arange(len(bins))[:, None]
            counts = np.bincount(cells.ravel(), minlength=256 * len(bins)).reshape(-1, 256)
            shares.append(counts.max(axis=1) / bins.shape[1])
        return np.concatenate(shares)

    def excess_correlation(self) -> float:
        """Return the mean squared rank correlation of two features, beyond that of noise."""
        rows = np.arange(self.bins.shape[1])[:: 1 + self.bins.shape[1] // 300]
        # The squares of the features' correlations add up to those of this small matrix.
        gram, count = np.zeros((len(rows), len(rows))), 0
        for chunk in feature_chunks(len(self.bins), len(rows)):
            centred = self.bins[chunk, rows] - self.bins[chunk, rows].mean(axis=1, keepdims=True)
            norms = np.linalg.norm(centred, axis=1)
            scaled = centred[norms > 0] / norms[norms > 0, None]
            gram, count = gram + scaled.T @ scaled, count + len(scaled)
        return float(((gram**2).sum() - count) / max(1, count * (count - 1)) - 1 / (len(rows) - 1))


class Columns(NamedTuple):
    """What a node draws its candidates from: the features, then their shadows, if any."""

    bins: UInt8s  # (columns, rows)
    n_bins: UInt8s
    has_missing: Bools
    is_category: Bools
    n_features: int


class _RoomForShadows(np.ndarray[Any, np.dtype[np.uint8]]):
    """The memory behind `allocate_bins`: twice what the features need."""


def feature_chunks(n_features: int, n_rows: int) -> list[slice]:
    """Cut the features into runs whose temporary copies stay small."""
    width = max(1, _CELLS_PER_CHUNK // max(n_rows, 64))
    return [slice(start, start + width) for start in range(0, n_features, width)]


def allocate_bins(n_features: int, n_rows: int) -> UInt8s:
    """Return an empty (features, rows) array that `make_columns` can extend without a copy.

    The room for the shadows takes no memory until it is written.
    """
    room = _RoomForShadows((2 * n_features, n_rows), np.uint8)
    return np.ndarray((n_features, n_rows), np.uint8, room)


def make_columns(features: BinnedFeatures, shadow_rows: Indices | None) -> Columns:
    """Add a shadow of each feature, whose row i holds the value of row `shadow_rows[i]`."""
    n_features, bins, copies = len(features.bins), features.bins, 1
    if shadow_rows is not None:
        has_room = isinstance(bins.base, _RoomForShadows)
        require_memory(bins.size * (1 if has_room else 2), "The shadow features")
        bins, copies = np.asarray(bins.base) if has_room else np.tile(bins, (2, 1)), 2
        np.take(features.bins, shadow_rows, axis=1, out=bins[n_features:], mode="clip")
    return Columns(
        bins,
        np.tile(features.n_bins, copies),
        np.tile(features.has_missing, copies),
        np.tile(features.is_category, copies),
        n_features,
    )
