"""Reading what comes with one value a row: y, `case_weight` and `groups`."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_series
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import column_or_1d

from .cells import Column, read_array, read_series
from .tables import as_frame, is_frame

Vector = Any
"""A one-dimensional ndarray or narwhals Series."""


def check_vector(values: Any, name: str, n_rows: int) -> Vector:
    """Return one value for each row of X, matched by position."""
    if is_frame(values) and values.shape[1] == 1:
        vector: Any = as_frame(values)[:, 0]
    elif is_into_series(values):
        vector = nw.from_native(values, series_only=True)
    elif hasattr(values, "categories"):  # A bare pandas Categorical.
        vector = nw.new_series(name, values, backend="pandas")
    else:
        if sparse.issparse(values):
            raise ValueError(f"{name} must be dense, not sparse.")
        vector = np.asarray(values)
        if isinstance(values, list | tuple) and vector.dtype.kind == "U":
            vector = np.array(values, dtype=object)  # Or NaN would become the label "nan".
        if isinstance(values, np.ma.MaskedArray):
            vector = np.where(values.mask, None, vector)
        if vector.ndim == 0 or vector.shape[1:] not in ((), (1,)):
            raise ValueError(
                f"{name} must be one column of values, but has shape {vector.shape}. "
                "Several columns are not supported."
            )
        vector = column_or_1d(vector, warn=True)
    if len(vector) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: "
            f"X has {n_rows} rows and {name} has {len(vector)}."
        )
    return vector


def read_vector(vector: Vector, name: str) -> Column:
    """Read a vector that may have no missing or infinite values."""
    is_series = isinstance(vector, nw.Series)
    column = read_series(vector, name) if is_series else read_array(vector, name)
    for test, what in ((np.isnan, "NaN or missing values"), (np.isinf, "infinity")):
        if test(column.values).any():
            raise ValueError(f"{name} contains {what}. Drop those rows or fill them in.")
    return column


def read_weights(case_weight: Any, n_rows: int) -> NDArray[np.float64]:
    """Read `case_weight`, scaled to a maximum of 1."""
    column = read_vector(check_vector(case_weight, "case_weight", n_rows), "case_weight")
    if column.levels is not None or (column.values < 0).any():
        raise ValueError("case_weight must be numbers that are zero or positive.")
    if np.count_nonzero(column.values) < 2:
        raise ValueError("case_weight must be above zero for at least two rows.")
    return np.asarray(column.values.astype(np.float64) / column.values.max())


def read_groups(groups: Vector) -> NDArray[np.intp]:
    """Number the groups as they first appear."""
    read_vector(groups, "groups")
    return number_by_appearance(
        np.asarray(groups.to_numpy() if isinstance(groups, nw.Series) else groups)
    )


def number_by_appearance(values: NDArray[Any]) -> NDArray[np.intp]:
    """Replace each value by the number of distinct values before its first occurrence."""
    _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[inverse]
