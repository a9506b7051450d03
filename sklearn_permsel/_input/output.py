"""The selected columns, in the container that the user asked for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .cells import WIDER_THAN_NUMPY, cells_of, holds_numbers, plain_numbers
from .tables import Table, as_frame, is_frame, take_columns


def select_columns(X: Table, columns: NDArray[np.intp], container: str) -> Table:
    """Select first and convert afterwards, so that other columns cannot change a value."""
    if not is_frame(X):
        return X[:, columns]
    if len(columns) == 0:  # A polars frame without columns forgets its rows.
        return np.empty((X.shape[0], 0))
    selected = take_columns(X, columns)
    if container == "pandas":
        return as_frame(selected).to_pandas()
    if container == "polars":
        return as_frame(selected).to_polars()
    return to_array(selected)


def to_array(X: Table) -> NDArray[Any]:
    """Convert a frame to numbers if all its columns are, else to objects."""
    frame = as_frame(X)
    if all(dtype.is_numeric() and dtype not in WIDER_THAN_NUMPY for dtype in frame.schema.values()):
        values = frame.to_numpy()
        if values.dtype != object:
            return np.array(values)
    return np.column_stack([_to_values(series) for series in frame.iter_columns()])


def _to_values(series: Any) -> NDArray[Any]:
    if holds_numbers(series.dtype):
        return plain_numbers(series)
    return np.fromiter((np.nan if cell is None else cell for cell in cells_of(series)), object)


def restore_columns(selected: Table, support: NDArray[np.bool_]) -> Table:
    """Put the selected columns back in their places, with zeros in the others."""
    if sparse.issparse(selected):
        places = sparse.eye_array(len(support), dtype=selected.dtype, format="csr")
        return selected @ places[np.flatnonzero(support)]
    values = to_array(selected) if is_frame(selected) else selected
    restored = np.zeros((len(values), len(support)), dtype=values.dtype)
    restored[:, support] = values
    return restored
