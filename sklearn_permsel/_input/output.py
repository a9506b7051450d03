"""The selected columns, in the container that the user asked for."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .cells import WIDER_THAN_NUMPY, cells_of, holds_numbers, plain_numbers
from .tables import Table, as_frame, column_dtypes, is_frame, take_columns


def select_columns(X: Table, columns: NDArray[np.intp], container: str) -> Table:
    """Select first and convert afterwards, so that other columns cannot change a value."""
    if not is_frame(X):
        return X[:, columns]
    if len(columns) == 0:  # A polars frame without columns forgets its rows.
        return np.empty((X.shape[0], 0))
    selected = take_columns(X, columns)
    if container == "pandas":
        return _to_pandas(as_frame(selected))
    if container == "polars":
        return _to_polars(as_frame(selected))
    return to_array(selected)


def _to_pandas(frame: nw.DataFrame[Any]) -> Table:
    if not frame.implementation.is_polars():
        return frame.to_pandas()
    import pandas

    # Column by column, because polars' own conversions need pyarrow.
    return pandas.DataFrame({name: _pandas_column(frame[name]) for name in frame.columns})


def _pandas_column(series: nw.Series[Any]) -> Any:
    import pandas

    values, dtype = pandas.Series(series.to_numpy()), series.dtype
    if isinstance(dtype, nw.Enum):
        return values.astype(pandas.CategoricalDtype(dtype.categories, ordered=True))
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        return values.dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    return values.astype("category") if dtype == nw.Categorical else values


def _to_polars(frame: nw.DataFrame[Any]) -> Table:
    if not frame.implementation.is_pandas():
        return frame.to_polars()
    import polars

    return polars.DataFrame({name: _polars_column(frame[name]) for name in frame.columns})


def _polars_column(series: nw.Series[Any]) -> Any:
    import polars

    stored = series.to_native().dtype
    if isinstance(stored, np.dtype) and stored.kind != "O":
        return polars.from_pandas(series.to_native())
    column = nw.from_native(polars.Series(cells_of(series)), series_only=True)
    is_category = series.dtype in (nw.Categorical, nw.Enum)
    # polars has categories of text only.
    keeps_type = column.dtype == nw.String if is_category else stored != np.dtype(object)
    return (column.cast(series.dtype) if keeps_type else column).to_native()


def to_array(X: Table) -> NDArray[Any]:
    """Convert a frame to numbers if all its columns are, else to objects."""
    frame = as_frame(X)
    if all(dtype.is_numeric() and dtype not in WIDER_THAN_NUMPY for dtype in column_dtypes(frame)):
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
