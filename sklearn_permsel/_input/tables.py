"""The three kinds of X (array, sparse matrix, data frame) and what is done to all of them."""

from collections import Counter
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe, is_pandas_like_dataframe
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

Table = Any
"""An ndarray, a SciPy CSC or CSR matrix, or a native data frame."""


def is_frame(X: Table) -> bool:
    """Tell a pandas, polars, pyarrow or similar table from an array."""
    return bool(is_into_dataframe(X))


def as_frame(X: Table) -> nw.DataFrame[Any]:
    """Wrap a data frame, giving it plain names if it has others."""
    if is_pandas_like_dataframe(X) and not all(type(name) is str for name in column_labels(X)):
        X = X.set_axis([f"x{position}" for position in range(X.shape[1])], axis=1)
    return nw.from_native(X, eager_only=True)


def check_table(X: Any, min_rows: int) -> Table:
    """Return X as a table of enough rows and columns, without copying or converting it."""
    if isinstance(X, nw.DataFrame):
        X = X.to_native()
    if is_frame(X):
        X = _check_names(X)
        # A view of the same shape gets scikit-learn's own messages for nothing.
        check_array(
            np.broadcast_to(0, X.shape), ensure_min_samples=min_rows, ensure_all_finite=False
        )
        return X
    if hasattr(X, "collect"):
        raise TypeError("X is a lazy table. Pass X.collect().")
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(X.mask, np.nan, X.data)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, dtype=object)  # Keeps the numbers beside the text as numbers.
    return check_array(
        X,
        accept_sparse=["csr", "csc"],
        dtype=None,
        ensure_all_finite=False,
        ensure_min_samples=min_rows,
        input_name="X",
    )


def _check_names(X: Table) -> Table:
    names = column_labels(X)
    if len({type(name) for name in names}) > 1 or isinstance(next(iter(names), 0), np.str_):
        names = [str(name) for name in names]
        X = X.set_axis(names, axis=1)
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(f"X has repeated column names: {repeated[:5]}. Make them unique.")
    return X


def column_labels(X: Table) -> list[Any]:
    """Return a frame's column names, whatever their type, or an array's column numbers."""
    if is_pandas_like_dataframe(X):
        return list(X.columns.tolist())  # Iterating over an index of text is slow.
    return list(nw.from_native(X, eager_only=True).columns if is_frame(X) else range(X.shape[1]))


def column_names(X: Table) -> list[str]:
    """Return the names that scikit-learn counts as such: a frame's, if they are text."""
    labels = column_labels(X) if is_frame(X) else []
    return labels if all(isinstance(label, str) for label in labels) else []


def column_dtypes(frame: nw.DataFrame[Any]) -> list[Any]:
    """Return the schema's dtypes. For pandas, where that is slow, read one column of each kind."""
    if not frame.implementation.is_pandas():
        return list(frame.schema.values())
    kinds = [
        dtype if isinstance(dtype, np.dtype) and not dtype.hasobject else position
        for position, dtype in enumerate(frame.to_native().dtypes.tolist())
    ]
    examples = {kind: position for position, kind in enumerate(kinds)}
    dtypes = dict(zip(examples, frame[:, list(examples.values())].schema.values(), strict=True))
    return [dtypes[kind] for kind in kinds]


def take_rows(X: Table, rows: NDArray[np.intp]) -> Table:
    """Return some rows, in a table of the same kind."""
    if is_pandas_like_dataframe(X):
        return X.iloc[rows]
    return as_frame(X)[rows].to_native() if is_frame(X) else X[rows]


def take_columns(X: Table, columns: NDArray[np.intp]) -> Table:
    """Return some columns, in a table of the same kind."""
    if is_pandas_like_dataframe(X):
        return X.iloc[:, columns]
    return as_frame(X)[:, columns.tolist()].to_native() if is_frame(X) else X[:, columns]


def telling_columns(X: Table, count: int) -> NDArray[np.intp]:
    """Choose at most `count` columns to stand for X: evenly spread or, if sparse, the fullest."""
    if sparse.issparse(X):
        is_csc = X.format == "csc"
        sizes = np.diff(X.indptr) if is_csc else np.bincount(X.indices, minlength=X.shape[1])
        return np.sort(np.argsort(-sizes, kind="stable")[:count])
    return np.linspace(0, X.shape[1] - 1, min(count, X.shape[1])).round().astype(np.intp)


def with_column_reordered(X: Table, column: int, order: NDArray[np.intp]) -> Table:
    """Return a copy of X in which one column has its rows in another order."""
    if is_pandas_like_dataframe(X):
        X = X.copy()
        X.isetitem(column, X.iloc[order, column].array)
    elif is_frame(X):
        frame = as_frame(X)
        X = frame.with_columns(frame[:, column][order]).to_native()
    elif sparse.issparse(X):
        X = X.tocsc(copy=True)
        entries = slice(X.indptr[column], X.indptr[column + 1])
        X.indices[entries] = np.argsort(order)[X.indices[entries]]
        X.has_sorted_indices = False
        X = X.tocsr()
    else:
        X = np.array(X)
        X[:, column] = X[order, column]
    return X
