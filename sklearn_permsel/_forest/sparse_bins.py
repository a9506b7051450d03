"""Bins that are mostly the same in each feature, such as those of a sparse matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Indices, Int64s, UInt8s, UInt32s

# With fewer rows, a feature's bins take less room than its results.
_MIN_ROWS, _MAX_STORED_SHARE = 512, 0.1


@dataclass(frozen=True)
class SparseBins:
    """A (features, rows) array of bins, of which only those outside a default bin are stored.

    Indexing chooses features, and `np.asarray` spreads them out.
    """

    starts: Int64s  # (features + 1,): where each feature's entries start.
    rows: UInt32s  # Of each entry, ascending within a feature.
    bins: UInt8s  # Of each entry.
    default_bins: UInt8s  # (features,): the commonest bin; of several, the last.
    n_rows: int

    @classmethod
    def from_dense(cls, bins: UInt8s) -> "SparseBins":
        """Store a few features. The temporary copies are several times their size."""
        default_bins = (255 - count_bins(bins)[:, ::-1].argmax(axis=1)).astype(np.uint8)
        rows = np.broadcast_to(np.arange(bins.shape[1], dtype=np.uint32), bins.shape)
        return cls.from_cells(bins, rows, default_bins, bins.shape[1])

    @classmethod
    def from_cells(
        cls, bins: UInt8s, rows: UInt32s, default_bins: UInt8s, n_rows: int
    ) -> "SparseBins":
        """Store (features, cells) bins of the given rows. All other rows are in the default."""
        is_stored = bins != default_bins[:, None]
        starts = np.append(0, np.cumsum(is_stored.sum(axis=1)))
        return cls(starts, rows[is_stored], bins[is_stored], default_bins, n_rows)

    @classmethod
    def concatenate(cls, parts: list["SparseBins"]) -> "SparseBins":
        """Join sets of features that have the same rows."""
        return cls(
            np.append(0, np.cumsum(np.concatenate([np.diff(part.starts) for part in parts]))),
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.bins for part in parts]),
            np.concatenate([part.default_bins for part in parts]),
            parts[0].n_rows,
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.n_rows

    @property
    def size(self) -> int:
        return len(self) * self.n_rows

    @property
    def features(self) -> Indices:
        """The feature of each entry."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def __len__(self) -> int:
        return len(self.default_bins)

    def __getitem__(self, features: slice | Indices) -> "SparseBins":
        firsts, stops = self.starts[:-1][features], self.starts[1:][features]
        starts = np.append(0, np.cumsum(stops - firsts))
        entries = np.repeat(firsts - starts[:-1], stops - firsts)
        entries += np.arange(len(entries))
        defaults = self.default_bins[features]
        return SparseBins(starts, self.rows[entries], self.bins[entries], defaults, self.n_rows)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> UInt8s:
        dense = np.repeat(self.default_bins[:, None], self.n_rows, axis=1)
        dense[self.features, self.rows] = self.bins
        return dense

    def at_rows(self, rows: Indices) -> UInt8s:
        """Spread out only the given rows, which must ascend."""
        places = np.minimum(np.searchsorted(rows, self.rows), len(rows) - 1)
        is_chosen = rows[places] == self.rows
        dense = np.repeat(self.default_bins[:, None], len(rows), axis=1)
        dense[self.features[is_chosen], places[is_chosen]] = self.bins[is_chosen]
        return dense


def is_sparse_enough(shape: tuple[int, int], n_entries: int) -> bool:
    """Tell whether to keep bins as `SparseBins`. Seeded results depend on the choice."""
    return shape[1] >= _MIN_ROWS and n_entries <= _MAX_STORED_SHARE * shape[0] * shape[1]


def count_bins(bins: UInt8s | SparseBins) -> NDArray[np.intp]:
    """Return (features, 256) numbers of rows, for a few features."""
    if isinstance(bins, SparseBins):
        cells = 256 * bins.features + bins.bins
    else:
        cells = (256 * np.arange(len(bins))[:, None] + bins).ravel()
    counts = np.bincount(cells, minlength=256 * len(bins)).reshape(-1, 256)
    if isinstance(bins, SparseBins):
        counts[np.arange(len(bins)), bins.default_bins] = bins.n_rows - np.diff(bins.starts)
    return counts


def count_fullest(bins: UInt8s | SparseBins) -> NDArray[np.intp]:
    """Return the number of rows in each feature's fullest bin, for a few features."""
    if isinstance(bins, SparseBins):
        return bins.n_rows - np.diff(bins.starts)
    return np.asarray(count_bins(bins).max(axis=1))
