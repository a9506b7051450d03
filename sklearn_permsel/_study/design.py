"""From covariates to the columns of a flexible linear model."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import BSpline

from .._input.cells import Column

Floats = NDArray[np.float64]

_UNITS_PER_COLUMN = 5  # Curves and products are added only while this many units remain for each.
_UNITS_PER_CODE, _MAX_CODES = 4, 100
_MAX_INNER_KNOTS = 8
_MAX_DESIGN_CELLS = 2**28


class Design(NamedTuple):
    """Covariates as numbers."""

    columns: Floats  # (columns, rows)
    factors: list[NDArray[np.intp]]  # Each row's level, for the covariates that have levels.


def make_design(covariates: list[Column], n_rows: int, n_units: int) -> Design:
    """Give each covariate a line or its levels, and then curves and products if units allow."""
    numbers = [each.values for each in covariates if each.levels is None and _varies(each.values)]
    categories = [each.values for each in covariates if each.levels is not None]
    flags = [values for values in numbers if len(np.unique(values[~np.isnan(values)])) == 2]
    factors = [np.unique(values, return_inverse=True)[1] for values in (*categories, *flags)]
    level_sets = factors[: len(categories)]
    gaps = [np.isnan(each.values) for each in covariates if each.levels is None]
    gaps = [is_missing for is_missing in gaps if is_missing.any()]
    n_basic = len(numbers) + len(gaps) + sum(int(levels.max()) for levels in level_sets)
    _check_size(n_basic, n_rows, n_units)

    lines = [_standardised(values) for values in numbers]
    columns = [*lines, *gaps]
    columns += [levels == level for levels in level_sets for level in range(levels.max())]
    for levels in _codes_among(numbers):
        if len(columns) + levels.max() < min(n_units / _UNITS_PER_CODE, _MAX_DESIGN_CELLS / n_rows):
            columns += [levels == level for level in range(2, levels.max() + 1)]
            factors.append(levels)
    room = n_units // _UNITS_PER_COLUMN - len(columns)
    curved = [line for line in lines if len(np.unique(line)) > 2]
    size = min(spline_size(n_units), room // max(1, len(curved)))
    columns += [curve for line in curved for curve in curves(line, size)]
    factors_of_products = [
        *lines,
        *(_standardised(levels * 1.0) for levels in level_sets if levels.max() == 1),
    ]
    pairs = list(combinations(factors_of_products, 2))
    if len(columns) + len(pairs) <= min(n_units // _UNITS_PER_COLUMN, _MAX_DESIGN_CELLS // n_rows):
        columns += [first * second for first, second in pairs]
    return Design(np.array(columns, float).reshape(-1, n_rows), factors)


def spline_size(n_units: int) -> int:
    """Return how many columns a curve deserves beside its line."""
    return 2 + min(int(n_units ** (1 / 3) / 2), _MAX_INNER_KNOTS)


def curves(line: Floats, size: int) -> list[Floats]:
    """Return columns that, with the line, span `size` more dimensions of a cubic spline."""
    if size <= 2:
        return [line**2, line**3][: max(size, 0)]
    inner = np.quantile(np.unique(line), np.linspace(0, 1, size)[1:-1])
    knots = np.concatenate([[line.min()] * 4, inner, [line.max()] * 4])
    return list(BSpline.design_matrix(line, knots, 3).toarray().T[1:-1])


def _codes_among(numbers: list[NDArray[np.floating]]) -> Iterator[NDArray[np.intp]]:
    """Yield the levels of whole numbers. They may stand for batches, which no curve can follow."""
    for values in numbers:
        distinct, levels = np.unique(values, return_inverse=True)
        if 2 < len(distinct) <= _MAX_CODES and not (distinct % 1 > 0).any():
            yield levels


def _varies(values: NDArray[np.floating]) -> bool:
    return bool(np.fmax.reduce(values) > np.fmin.reduce(values))


def _standardised(values: NDArray[np.floating]) -> Floats:
    """Scale to mean 0 and variance 1. A missing value takes the mean."""
    values = values / np.nanmax(np.abs(values))
    return np.asarray(np.nan_to_num((values - np.nanmean(values)) / np.nanstd(values)))


def _check_size(n_columns: int, n_rows: int, n_units: int) -> None:
    if n_columns > min(n_units / 2, _MAX_DESIGN_CELLS / n_rows):
        noun = "rows" if n_units == n_rows else "groups"
        raise ValueError(
            f"The covariates need {n_columns:,} columns, one for each number and level, which is "
            f"more than {n_units:,} {noun} can bear. Use fewer, merge levels, or pass a label with "
            "many levels, such as subjects or matched sets, as groups. For rows in time order "
            "(see row_order), each column of y counts too."
        )
