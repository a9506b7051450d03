"""The features as the engine reads them: one byte a cell."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_FEATURES = 2**22  # A candidate's position, wrap and cut share an int32.
MAX_BINS = 255
MISSING_BIN = 255
_CELLS_PER_CHUNK = 2**17


class BinnedFeatures(NamedTuple):
    """X with each value replaced by its bin."""

    bins: NDArray[np.uint8]  # (features, rows)
    n_bins: NDArray[np.uint8]  # Not counting MISSING_BIN.
    has_missing: NDArray[np.bool_]
    is_category: NDArray[np.bool_]
    value_starts: NDArray[np.int64]  # Where each feature's part of `bin_values` starts.
    bin_values: NDArray[np.float64]  # Ascending within a feature; they place the thresholds.

    def take(self, features: NDArray[np.intp]) -> "BinnedFeatures":
        """Keep only the given features."""
        return BinnedFeatures._make([*(part[features] for part in self[:-1]), self.bin_values])

    def is_constant(self) -> NDArray[np.bool_]:
        """Tell which features can never split."""
        return self.n_bins + self.has_missing.astype(int) < 2

    def commonest_share(self) -> NDArray[np.float64]:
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

    bins: NDArray[np.uint8]
    n_bins: NDArray[np.uint8]
    has_missing: NDArray[np.bool_]
    is_category: NDArray[np.bool_]
    n_features: int


class RowOrder(NamedTuple):
    """Each feature's rows by ascending bin, for the lane search.

    No cut lies beyond the last bin, so one of its rows stands for it and closes the list. With
    missing values, which can go to either side, a list runs: missing, present, one missing.
    """

    rows: NDArray[np.uint16]
    spans: NDArray[np.int64]  # (features, 3): start of the missing, start of the present, stop.
    holders: NDArray[np.uint16]  # (2, rows): who holds a row's value, in a feature and a shadow.
    n_columns: int


def feature_chunks(n_features: int, n_rows: int) -> list[slice]:
    """Cut the features into runs whose temporary copies stay small."""
    width = max(1, _CELLS_PER_CHUNK // max(n_rows, 64))
    return [slice(start, start + width) for start in range(0, n_features, width)]


def allocate_bins(n_features: int, n_rows: int) -> NDArray[np.uint8]:
    """Return the first half of an array whose second half is kept for the shadows.

    That half takes no memory unless it is written, and spares `make_columns` a copy.
    """
    return np.empty((2 * n_features, n_rows), np.uint8)[:n_features]


def make_columns(features: BinnedFeatures, shadow_rows: NDArray[np.intp] | None) -> Columns:
    """Add a shadow of each feature, whose row i holds the value of `shadow_rows[i]`.

    With shadows, `features.bins` must come from `allocate_bins`.
    """
    n_features, bins, copies = len(features.bins), features.bins, 1
    if shadow_rows is not None:
        bins, copies = np.asarray(features.bins.base), 2
        np.take(features.bins, shadow_rows, axis=1, out=bins[n_features:], mode="clip")
    return Columns(
        bins,
        np.tile(features.n_bins, copies),
        np.tile(features.has_missing, copies),
        np.tile(features.is_category, copies),
        n_features,
    )


def sort_rows(features: BinnedFeatures, shadow_rows: NDArray[np.intp] | None) -> RowOrder:
    """Order the rows of each feature."""
    n_features, n_rows = features.bins.shape
    chunks = feature_chunks(n_features, n_rows)
    last_bin = np.where(features.has_missing, MISSING_BIN, features.n_bins - 1).astype(np.uint8)
    n_missing, n_before_last = np.empty((2, n_features), np.int64)
    for chunk in chunks:
        n_missing[chunk] = (features.bins[chunk] == MISSING_BIN).sum(axis=1)
        n_before_last[chunk] = (features.bins[chunk] < last_bin[chunk, None]).sum(axis=1)
    lengths = n_missing + n_before_last + 1
    stops = np.cumsum(lengths)
    starts = stops - lengths

    rows = np.empty(stops[-1], np.uint16)
    for chunk in chunks:
        # Adding one wraps the missing bin round to zero.
        order = np.argsort(features.bins[chunk] + np.uint8(1), axis=1, kind="stable")
        order = np.hstack([order, order[:, :1]], dtype=np.uint16, casting="unsafe")
        is_kept = np.arange(n_rows + 1) < lengths[chunk, None]
        rows[starts[chunk][0] : stops[chunk][-1]] = order[is_kept]

    identity = np.arange(n_rows)
    holders = [identity, identity if shadow_rows is None else np.argsort(shadow_rows)]
    spans = np.column_stack([starts, starts + n_missing, stops])
    return RowOrder(
        rows, spans, np.array(holders, np.uint16), n_features * (1 if shadow_rows is None else 2)
    )


NO_ROW_ORDER = RowOrder(
    np.empty(0, np.uint16), np.empty((0, 3), np.int64), np.empty((2, 0), np.uint16), 0
)
