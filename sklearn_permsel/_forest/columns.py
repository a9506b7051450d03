"""The features and their shadows, as the kernels read them."""

from typing import Any, NamedTuple

import numpy as np

from .._memory_limit import require_memory
from .arrays import Bools, Indices, UInt8s
from .features import BinnedFeatures


class Columns(NamedTuple):
    """What a node draws its candidates from: the features, then their shadows, if any."""

    bins: UInt8s  # (columns, rows)
    n_bins: UInt8s
    has_missing: Bools
    is_category: Bools
    n_features: int


class _RoomForShadows(np.ndarray[Any, np.dtype[np.uint8]]):
    """The memory behind `allocate_bins`: twice what the features need."""


def allocate_bins(n_features: int, n_rows: int) -> UInt8s:
    """Return an empty (features, rows) array that `make_columns` can extend without a copy.

    The room for the shadows takes no memory until it is written.
    """
    room = _RoomForShadows((2 * n_features, n_rows), np.uint8)
    return np.ndarray((n_features, n_rows), np.uint8, room)


def make_columns(features: BinnedFeatures, shadow_rows: Indices | None) -> Columns:
    """Add a shadow of each feature, whose row i holds the value of row `shadow_rows[i]`."""
    n_features, bins, copies = len(features.bins), np.asarray(features.bins), 1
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
