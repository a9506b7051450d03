"""The features and their shadows, as the kernels read them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._memory_limit import require_memory
from .arrays import Bools, Indices, Int64s, UInt8s, UInt32s
from .features import BinnedFeatures, feature_chunks
from .sparse_bins import SparseBins

_MARKS_PER_ENTRY = 32


class SparseColumns(NamedTuple):
    """The fields of `SparseBins`, and a quick way to tell that a cell has no entry."""

    starts: Int64s
    rows: UInt32s
    bins: UInt8s
    default_bins: UInt8s
    marks: UInt8s  # (columns, a power of two): each entry sets bit `row` modulo their number.


class Columns(NamedTuple):
    """What a node draws its candidates from: the features, then their shadows, if any."""

    bins: UInt8s  # (columns, rows), or (columns, 0) if they are sparse.
    sparse: SparseColumns | None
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
    copies = 1 if shadow_rows is None else 2
    if isinstance(features.bins, SparseBins):
        sparse = _sparse_columns(features.bins, shadow_rows)
        bins = np.empty((len(sparse.marks), 0), np.uint8)
    else:
        bins, sparse = _dense_columns(features.bins, shadow_rows), None
    return Columns(
        bins,
        sparse,
        np.tile(features.n_bins, copies),
        np.tile(features.has_missing, copies),
        np.tile(features.is_category, copies),
        len(features.bins),
    )


def _dense_columns(bins: UInt8s, shadow_rows: Indices | None) -> UInt8s:
    if shadow_rows is None:
        return bins
    has_room = isinstance(bins.base, _RoomForShadows)
    require_memory(bins.size * (1 if has_room else 2), "The shadow features")
    both = np.asarray(bins.base) if has_room else np.tile(bins, (2, 1))
    np.take(bins, shadow_rows, axis=1, out=both[len(bins) :], mode="clip")
    return both


def _sparse_columns(stored: SparseBins, shadow_rows: Indices | None) -> SparseColumns:
    copies, mean_entries = 1 if shadow_rows is None else 2, len(stored.rows) // len(stored) + 1
    n_marks = 2 ** (min(stored.n_rows, _MARKS_PER_ENTRY * mean_entries) - 1).bit_length()
    require_memory(copies * (5 * len(stored.rows) + len(stored) * n_marks // 8), "The features")
    parts = [stored[chunk] for chunk in feature_chunks(len(stored), n_marks // 8)]
    if shadow_rows is not None:
        holders = np.argsort(shadow_rows).astype(np.uint32)
        parts += [_move_rows(part, holders) for part in parts]
    return SparseColumns(
        np.append(0, np.cumsum(np.tile(np.diff(stored.starts), copies))),
        np.concatenate([part.rows for part in parts]),
        np.concatenate([part.bins for part in parts]),
        np.tile(stored.default_bins, copies),
        np.concatenate([_mark_entries(part, n_marks) for part in parts]),
    )


def _move_rows(stored: SparseBins, new_rows: UInt32s) -> SparseBins:
    rows = new_rows[stored.rows]
    order = np.argsort(stored.features * stored.n_rows + rows)
    return replace(stored, rows=rows[order], bins=stored.bins[order])


def _mark_entries(stored: SparseBins, n_marks: int) -> UInt8s:
    is_marked = np.zeros((len(stored), n_marks), np.bool_)
    is_marked[stored.features, stored.rows & (n_marks - 1)] = True
    return np.packbits(is_marked, axis=1, bitorder="little")
