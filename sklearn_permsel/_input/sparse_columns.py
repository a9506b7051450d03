"""Reading the columns of a sparse matrix, or of pandas' sparse type, by their stored values."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._forest import feature_chunks
from .cells import is_missing

Positions = NDArray[np.intp]


class Packing(NamedTuple):
    """Where the values of a packed block belong.

    Each line holds a column's stored values, and is filled up with the value of all its other
    rows. Those are more than half, and the last place is always one of them.
    """

    rows: NDArray[np.uint32]  # Of the same shape as the values; 0 for the filling.
    n_rows: int


class SparseColumns(NamedTuple):
    """Some columns of X."""

    positions: Positions
    matrix: Any  # CSC. It may be X itself.
    filling: Any = 0  # The value where none is stored.

    def read(self, packed: bool) -> Iterator[tuple[Positions, NDArray[Any], Packing | None]]:
        """Yield the positions and the (features, rows) values of a few columns at a time."""
        for columns in self._chunks(packed):
            part = self.matrix[:, columns]  # A copy.
            part.sum_duplicates()
            n_rows, sizes = part.shape[0], np.diff(part.indptr)
            width = int(sizes.max()) + 1
            if packed and 2 * width <= n_rows:
                places: Any = np.arange(width) < sizes[:, None]
                packing = Packing(np.zeros(places.shape, np.uint32), n_rows)
                packing.rows[places] = part.indices
            else:
                places = np.repeat(np.arange(len(columns)), sizes), part.indices
                packing, width = None, n_rows
            values = np.full((len(columns), width), self.filling, part.dtype)
            values[places] = part.data
            yield self.positions[columns], values, packing

    def _chunks(self, packed: bool) -> Iterator[Positions]:
        """Put columns of like size together, so that little filling is needed."""
        n_rows, n_columns = self.matrix.shape
        widths = np.diff(self.matrix.indptr) + 1 if packed else np.full(n_columns, n_rows)
        order = np.argsort(widths, kind="stable")
        doublings = np.flatnonzero(np.diff(np.frexp(widths[order])[1])) + 1
        for alike in np.split(order, doublings):
            for chunk in feature_chunks(len(alike), widths[alike[-1]]):
                yield alike[chunk]


def sparse_columns_of(frame: Any, positions: list[int]) -> Iterator[SparseColumns]:
    """Gather those of a pandas frame's columns that are sparse numbers, type by type."""
    by_type: dict[str, dict[int, Any]] = {}
    for position, (_, series) in zip(positions, frame.iloc[:, positions].items(), strict=True):
        if hasattr(array := series.array, "sp_values") and array.sp_values.dtype.kind in "biuf":
            by_type.setdefault(str(array.dtype), {})[position] = array
    for columns in by_type.values():
        arrays = list(columns.values())
        values, filling = np.concatenate([each.sp_values for each in arrays]), arrays[0].fill_value
        if is_missing(filling) or values.dtype == np.float16:  # SciPy has no half precision.
            values, filling = values.astype(float), np.nan if is_missing(filling) else filling
        rows = np.concatenate([each.sp_index.to_int_index().indices for each in arrays])
        starts = np.cumsum([0, *(each.npoints for each in arrays)])
        matrix = sparse.csc_array((values, rows, starts), shape=(len(frame), len(arrays)))
        yield SparseColumns(np.array(list(columns)), matrix, filling)
