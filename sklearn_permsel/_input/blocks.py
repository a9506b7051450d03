"""Reading a table of any kind, a few columns at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._forest import feature_chunks
from .cells import WIDER_THAN_NUMPY, Column, holds_numbers, read_array, read_series
from .sparse_columns import Packing, SparseColumns, sparse_columns_of
from .tables import Table, as_frame, column_dtypes, column_labels, is_frame, take_columns

Rows = NDArray[np.intp] | slice


class Block(NamedTuple):
    """Some columns of numbers or times, or one column of indices into `levels`."""

    positions: NDArray[np.intp]
    values: NDArray[Any]  # (features, rows). It may be a view of X.
    levels: list[Any] | None = None
    has_category_type: bool = False  # Otherwise the levels are text that is yet to be parsed.
    packing: Packing | None = None  # If `values` leaves out most rows of sparse columns.


def column_name(label: Any) -> str:
    """Name a column in an error message."""
    return f"Column {label!r} of X"


def read_blocks(X: Table, rows: Rows, labels: list[Any], packed: bool = False) -> Iterator[Block]:
    """Yield each column of X once, in no particular order. Sparse columns may come `packed`."""
    positions = np.arange(X.shape[1])
    if is_frame(X):
        yield from _frame_blocks(as_frame(X), rows, labels, packed)
    elif sparse.issparse(X):
        yield from _sparse_blocks(SparseColumns(positions, X.tocsc()), rows, packed)
    elif X.dtype.kind in "biufmM":
        for chunk in feature_chunks(*X.shape[::-1]):
            yield Block(positions[chunk], X[:, chunk][rows].T)
    else:
        for position in positions:
            yield _block(position, read_array(X[rows, position], column_name(labels[position])))


def read_some_columns(
    X: Table, rows: Rows, columns: NDArray[np.intp], packed: bool = False
) -> Iterator[Block]:
    """Read distinct, ascending columns as if they were all of X, but name them as X does."""
    labels = column_labels(X)
    table = X if len(columns) == X.shape[1] else take_columns(X, columns)
    return read_blocks(table, rows, [labels[column] for column in columns], packed)


def _sparse_blocks(columns: SparseColumns, rows: Rows, packed: bool) -> Iterator[Block]:
    if not isinstance(rows, slice) or rows != slice(None):
        columns = columns._replace(matrix=columns.matrix[rows])
    for positions, values, packing in columns.read(packed):
        yield Block(positions, values, packing=packing)


def _frame_blocks(
    frame: nw.DataFrame[Any], rows: Rows, labels: list[Any], packed: bool
) -> Iterator[Block]:
    by_dtype: dict[Any, list[int]] = {}
    for position, dtype in enumerate(column_dtypes(frame)):
        by_dtype.setdefault(dtype, []).append(position)
    if nw.Unknown() in by_dtype and frame.implementation.is_pandas():
        unknown = by_dtype[nw.Unknown()]
        for columns in list(sparse_columns_of(frame.to_native(), unknown)):
            yield from _sparse_blocks(columns, rows, packed)
            unknown[:] = np.setdiff1d(unknown, columns.positions).tolist()
    for dtype, positions in by_dtype.items():
        for chunk in feature_chunks(len(positions), len(frame)):
            part: Any = frame[:, positions[chunk]]
            # Wide tables are read in bulk.
            is_plain = holds_numbers(dtype) and dtype not in WIDER_THAN_NUMPY
            if is_plain and (values := part.to_numpy()).dtype != object:
                yield Block(np.array(positions[chunk]), values[rows].T)
                continue
            for position, series in zip(positions[chunk], part[rows].iter_columns(), strict=True):
                column = read_series(series, column_name(labels[position]))
                yield _block(position, column, dtype == nw.Categorical)


def _block(position: int, column: Column, has_category_type: bool = False) -> Block:
    return Block(np.array([position]), column.values[None], column.levels, has_category_type)
