"""Reading one cell of the columns, be they dense or sparse."""

from typing import NamedTuple

import numpy as np

from ._compiler import inlined, kernel, signed, unsigned
from .arrays import UInt8s
from .columns import Columns, SparseColumns


class ColumnView(NamedTuple):
    """A column of which several cells will be read."""

    number: int
    bins: UInt8s  # Empty if it is sparse.


@inlined
def view_column(columns: Columns, column: int) -> ColumnView:
    return ColumnView(unsigned(column), columns.bins[unsigned(column)])


@inlined
def bin_at(columns: Columns, column: int, row: int) -> np.uint8:
    """Return a row's bin in a column."""
    return read_bin(columns.sparse, view_column(columns, column), row)


@inlined
def read_bin(sparse: SparseColumns | None, column: ColumnView, row: int) -> np.uint8:
    """The same, for a loop over rows."""
    if sparse is None:
        return column.bins[unsigned(row)]
    byte = unsigned((row >> 3) & (sparse.marks.shape[1] - 1))
    if (sparse.marks[column.number, byte] >> (row & 7)) & 1:
        return _find_entry(sparse, column.number, unsigned(row))
    return sparse.default_bins[column.number]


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
