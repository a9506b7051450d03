"""Reading `covariates` and `adjust_for`."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_series
from numpy.typing import NDArray

from .blocks import Rows, read_some_columns
from .cells import Column, as_floats
from .column_names import as_list, locate_columns
from .features import parse_block
from .levels import without_blanks
from .tables import Table, check_table, column_labels, is_frame
from .vectors import check_vector


def adjusted_for(X: Table, adjust_for: Any) -> NDArray[np.intp]:
    """Return the positions of the columns of X that are covariates."""
    if adjust_for is None:
        return np.empty(0, np.intp)
    columns = np.unique(locate_columns(X, as_list(adjust_for), "adjust_for")).astype(np.intp)
    if len(columns) == X.shape[1]:
        raise ValueError("adjust_for names every column of X, which leaves none to test.")
    return columns


def read_covariates(X: Table, own: NDArray[np.intp], covariates: Any, rows: Rows) -> list[Column]:
    """Return the given rows of the `own` columns of X, and of `covariates`."""
    columns = _read_columns(X, own, rows) if len(own) else []
    if covariates is not None:
        try:
            table = _as_table(covariates, X.shape[0])
            columns += _read_columns(table, np.arange(table.shape[1]), rows)
        except (TypeError, ValueError) as error:
            message = str(error).replace(" of X", " of covariates")
            raise type(error)(f"covariates cannot be read. {message}") from error
    return columns


def _as_table(covariates: Any, n_rows: int) -> Table:
    if not is_frame(covariates) and (is_into_series(covariates) or np.ndim(covariates) == 1):
        vector = check_vector(covariates, "covariates", n_rows)
        is_series = isinstance(vector, nw.Series)
        covariates = vector.alias("covariates").to_frame() if is_series else vector[:, None]
    table = check_table(covariates, min_rows=1)
    if table.shape[0] != n_rows:
        raise ValueError(f"X has {n_rows} rows and covariates has {table.shape[0]}.")
    return table


def _read_columns(table: Table, chosen: NDArray[np.intp], rows: Rows) -> list[Column]:
    labels, columns = [column_labels(table)[position] for position in chosen], {}
    for block in read_some_columns(table, rows, chosen):
        block = parse_block(block, labels)
        for position, values in zip(block.positions, as_floats(block.values), strict=True):
            if np.isinf(values).any():
                raise ValueError(f"Column {labels[position]!r} of X contains infinity.")
            columns[position] = without_blanks(Column(values.astype(np.float64), block.levels))
    return [columns[position] for position in sorted(columns)]
