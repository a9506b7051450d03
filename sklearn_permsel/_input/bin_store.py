"""Collecting the bins of all features, in the form that suits them."""

import numpy as np
from numpy.typing import NDArray

from .._forest import SparseBins, allocate_bins, count_fullest, is_sparse_enough
from .._memory_limit import require_memory

Bins = NDArray[np.uint8] | SparseBins


class BinStore:
    """Keeps bins sparse until they prove too full. So the data decide, not their container."""

    def __init__(self, n_features: int, n_rows: int) -> None:
        self._shape, self._n_entries = (n_features, n_rows), 0
        self._parts: list[tuple[NDArray[np.intp], SparseBins]] = []
        self._dense: NDArray[np.uint8] | None = None
        self._count_entries(0)

    def add(self, positions: NDArray[np.intp], bins: Bins) -> None:
        """Store the bins of some features."""
        if self._dense is None:
            self._count_entries(bins.size - int(count_fullest(bins).sum()))
        if self._dense is not None:
            self._dense[positions] = np.asarray(bins)
        else:
            part = bins if isinstance(bins, SparseBins) else SparseBins.from_dense(bins)
            self._parts.append((positions, part))

    def finish(self) -> Bins:
        """Return the bins of all features, in their order."""
        if self._dense is not None:
            return self._dense
        order = np.argsort(np.concatenate([positions for positions, _ in self._parts]))
        joined, self._parts = SparseBins.concatenate([part for _, part in self._parts]), []
        return joined[order]

    def _count_entries(self, n_more: int) -> None:
        self._n_entries += n_more
        if not is_sparse_enough(self._shape, self._n_entries):
            require_memory(self._shape[0] * self._shape[1], "Binning X")
            self._dense = allocate_bins(*self._shape)
            while self._parts:
                self.add(*self._parts.pop())
