"""Reading one cell of the columns, be they dense or sparse."""

import numpy as np

from ._compiler import inlined, kernel, signed, unsigned
from .columns import Columns, SparseColumns


@inlined
def bin_at(columns: Columns, column: int, row: int) -> np.uint8:
    """Return a row's bin in a column."""
    return _read(columns, columns.sparse, unsigned(column), unsigned(row))


@inlined
def _read(columns: Columns, sparse: SparseColumns | None, column: int, row: int) -> np.uint8:
    if sparse is None:
        return columns.bins[column, row]
    byte = (row >> unsigned(3)) & unsigned(sparse.marks.shape[1] - 1)
    if (sparse.marks[column, byte] >> (row & unsigned(7))) & unsigned(1):
        return _find_entry(sparse, column, row)
    return sparse.default_bins[column]


@kernel
def _find_entry(sparse: SparseColumns, column: int, row: int) -> np.uint8:
    """Search by halves, in a column that has entries."""
    first = sparse.starts[column]
    n_left = sparse.starts[column + unsigned(1)] - first
    while n_left > 1:
        half = n_left >> 1
        first += half * signed(sparse.rows[unsigned(first + half)] <= row)
        n_left -= half
    is_found = sparse.rows[unsigned(first)] == row
    return sparse.bins[unsigned(first)] if is_found else sparse.default_bins[column]
