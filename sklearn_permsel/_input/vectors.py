"""Reading what comes with one value a row: y, `case_weight` and `groups`."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_series
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import column_or_1d

from .._inference.shuffles import moves_between_groups
from .._warnings import warn
from .cells import Column, read_array, read_series
from .doubts import Reason
from .levels import case_variants, without_blanks
from .spellings import is_missing_marker
from .tables import as_frame, is_frame

Vector = Any
"""A one-dimensional ndarray or narwhals Series."""

_NEARLY_ALL = 0.9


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
            raise ValueError(f"{name} must be one column of values, but has shape {vector.shape}.")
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
    column = without_blanks(read_series(vector, name) if is_series else read_array(vector, name))
    for test, what in ((np.isnan, "NaN or missing values"), (np.isinf, "infinity")):
        if test(column.values).any():
            raise ValueError(f"{name} contains {what}. Drop those rows or fill them in.")
    return column


def as_array(vector: Vector) -> NDArray[Any]:
    """Return the values as they were given."""
    return np.asarray(vector.to_numpy() if isinstance(vector, nw.Series) else vector)


def warn_of_odd_labels(column: Column, name: str) -> None:
    """Warn of labels that are kept, but look like slips."""
    if variants := case_variants(column):
        warn(f"In {name} ({', '.join(map(repr, variants))}), {Reason.CASE.value}")
    markers = [
        level for level in column.levels or [] if is_missing_marker(level, among_labels=True)
    ]
    if markers:
        warn(
            f"{name} holds {markers[0]!r}, which is taken for a label like any other. "
            "If it marks a missing value, drop those rows or fill them in."
        )


def read_weights(case_weight: Any, n_rows: int) -> NDArray[np.float64]:
    """Read `case_weight`, scaled to a maximum of 1."""
    column = read_vector(check_vector(case_weight, "case_weight", n_rows), "case_weight")
    if column.levels is not None or (column.values < 0).any():
        raise ValueError("case_weight must be numbers that are zero or positive.")
    if np.count_nonzero(column.values) < 2:
        raise ValueError("case_weight must be above zero for at least two rows.")
    return np.asarray(column.values.astype(np.float64) / column.values.max())


def read_groups(vector: Vector, y: NDArray[np.number]) -> NDArray[np.intp]:
    """Number the groups as they first appear, and check that they do group the rows."""
    column = read_vector(vector, "groups")
    warn_of_odd_labels(column, "groups")
    # As floats, long identifiers could run together.
    is_rounded = np.abs(column.values).max() >= 2.0**53
    groups = number_by_appearance(as_array(vector) if is_rounded else column.values)
    share_alone = np.count_nonzero(np.bincount(groups) == 1) / len(groups)
    if share_alone <= 1 / 2:
        return groups
    message = (
        f"{share_alone:.0%} of the rows are alone in their group, and groups adjusts nothing for "
        "those. It takes labels that rows share, such as subjects or batches. To allow for a "
        "measurement such as age, pass it as covariates."
    )
    if (column.values % 1).any():
        raise ValueError(message)
    # Whole numbers and text may well be subjects, of whom some came twice.
    if share_alone > _NEARLY_ALL or not moves_between_groups(y, groups):
        warn(message)
    return groups


def number_by_appearance(values: NDArray[Any]) -> NDArray[np.intp]:
    """Replace each value by the number of distinct values before its first occurrence."""
    _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[inverse]
