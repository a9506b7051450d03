"""Reading one column of any type as numbers or as categories."""

import datetime
import unicodedata
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .spellings import is_missing_marker, parse_number

_NUMBER_TYPES = (Real, Decimal, np.bool_)
_DATE_TYPES = (datetime.date, np.datetime64)
_DURATION_TYPES = (datetime.timedelta, np.timedelta64)
WIDER_THAN_NUMPY = (nw.Int128, nw.UInt128, nw.Decimal)


class Column(NamedTuple):
    """Numbers or, if it has `levels`, indices into them. NaN is a missing value."""

    values: NDArray[np.floating]
    levels: list[Any] | None = None


def read_series(series: nw.Series[Any], name: str) -> Column:
    """Read a column of a data frame. `name` says what it is in error messages."""
    dtype = series.dtype
    if holds_numbers(dtype):
        return read_array(plain_numbers(series), name)
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        return read_array(series.to_numpy(), name)
    if dtype not in (nw.Categorical, nw.Enum):
        return _read_cells(cells_of(series), name)
    if is_ordered_category(series):
        return Column(_ranks(series))
    return _as_categories(cells_of(series))


def is_ordered_category(series: nw.Series[Any]) -> bool:
    """Tell whether the levels have an order. Before 1.32, polars claims one for every category."""
    is_plain_polars = series.implementation.is_polars() and series.dtype != nw.Enum
    return not is_plain_polars and nw.is_ordered_categorical(series)


def holds_numbers(dtype: Any) -> bool:
    """Tell whether a column's type is numeric or boolean."""
    return dtype.is_numeric() or dtype == nw.Boolean


def plain_numbers(series: nw.Series[Any]) -> NDArray[Any]:
    """Convert numbers or booleans, using floats for those that NumPy has no type for."""
    if series.dtype in WIDER_THAN_NUMPY or (values := series.to_numpy()).dtype == object:
        return series.cast(nw.Float64).to_numpy()
    return values


def cells_of(series: nw.Series[Any]) -> list[Any]:
    """List the values, with None for missing ones."""
    pairs = zip(series.to_list(), series.is_null().to_list(), strict=True)
    return [None if is_null else cell for cell, is_null in pairs]


def _ranks(series: nw.Series[Any]) -> NDArray[np.float64]:
    native = series.to_native()
    # narwhals gives pandas' levels as text, which would not match numbers or intervals.
    is_pandas = hasattr(getattr(native, "dtype", None), "ordered")
    levels = native.dtype.categories if is_pandas else series.cat.get_categories().to_list()
    ranks = dict(zip(levels, _as_categories(list(levels)).values, strict=True)) | {None: np.nan}
    return np.array([ranks[cell] for cell in cells_of(series)])


def read_array(values: NDArray[Any], name: str) -> Column:
    """Read a one-dimensional array."""
    if values.dtype.kind in "biufmM":
        return Column(values.astype(float) if values.dtype.kind in "biu" else as_floats(values))
    return _read_cells(values.tolist(), name)


def as_floats(values: NDArray[Any]) -> NDArray[np.floating]:
    """Copy numbers or times to floats that keep their order and spacing along the last axis."""
    if values.dtype.kind in "mM":
        return np.where(np.isnat(values), np.nan, values.astype(np.int64))
    if values.dtype.kind in "iu" and values.dtype.itemsize == 8:
        # Large neighbouring integers would become one float. The difference may wrap; harmless.
        return (values - values.min(axis=-1, keepdims=True)).astype(np.uint64).astype(np.float64)
    return np.array(values, dtype=np.result_type(values.dtype, np.float32), order="C")


def is_missing(cell: Any) -> bool:
    """Tell whether a Python object stands for a missing value."""
    # pandas' NA has no truth value, so it goes by its name.
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(cell, (*_NUMBER_TYPES, np.datetime64)) and bool(cell != cell)


def _read_cells(cells: list[Any], name: str) -> Column:
    # A pandas Period counts as its start.
    cells = [None if is_missing(cell) else getattr(cell, "start_time", cell) for cell in cells]
    examples = _examples(cells)
    if {issubclass(kind, str | bytes) for kind in examples} == {True, False}:
        # A spreadsheet, or a CSV file read in parts, leaves some text among its numbers.
        parsed = [_parse_cell(cell) for cell in cells]
        if not any(isinstance(cell, str) for cell in parsed):
            return _read_cells(parsed, name)
        examples[str] = next(cell for cell in parsed if isinstance(cell, str))
    for types, convert in _READERS:
        if all(issubclass(kind, types) for kind in examples):
            return Column(np.array([np.nan if cell is None else convert(cell) for cell in cells]))
    if all(issubclass(kind, str | bytes) for kind in examples):
        return _as_categories(cells)
    known = (str, bytes, *(kind for types, _ in _READERS for kind in types))
    for kind, cell in examples.items():
        if not issubclass(kind, known):
            raise TypeError(
                f"{name} holds {cell!r}, but each argument must be a string, a number or a date."
            )
    shown = " and ".join(repr(cell) for cell in examples.values())
    raise ValueError(f"{name} mixes kinds of values, such as {shown}. Convert it to one kind.")


def _examples(cells: list[Any]) -> dict[type, Any]:
    return {type(cell): cell for cell in cells if cell is not None}


def _parse_cell(cell: Any) -> Any:
    if not isinstance(cell := _as_level(cell), str):
        return cell
    if is_missing_marker(cell):
        return None
    return cell if (number := parse_number(cell)) is None else number


def _as_categories(cells: list[Any]) -> Column:
    """Number the levels as they first appear, so that their names do not matter."""
    levels: dict[Any, int] = {}
    indices = {
        cell: levels.setdefault(_as_level(cell), len(levels))
        for cell in dict.fromkeys(cells)
        if cell is not None
    }
    values = np.array([indices.get(cell, np.nan) for cell in cells], dtype=float)
    return Column(values, list(levels))


def _as_level(cell: Any) -> Any:
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    # An accent can be stored in two ways that look the same.
    return unicodedata.normalize("NFC", cell.strip()) if isinstance(cell, str) else cell


def _moment(cell: Any) -> float:
    if getattr(cell, "tzinfo", None) is not None:
        cell = cell.astimezone(datetime.UTC).replace(tzinfo=None)
    return float(np.datetime64(cell, "us").astype(np.int64))


def _duration(cell: Any) -> float:
    return float(np.timedelta64(cell, "us").astype(np.int64))


def _time_of_day(cell: datetime.time) -> float:
    return _moment(datetime.datetime.combine(datetime.date(2000, 1, 1), cell))


_READERS: list[tuple[tuple[type, ...], Any]] = [
    (_DURATION_TYPES, _duration),
    (_NUMBER_TYPES, float),
    (_DATE_TYPES, _moment),
    ((datetime.time,), _time_of_day),
]
