"""The response, and whether it is numbers or classes."""

from typing import NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .text import parse_text
from .vectors import Vector, number_by_appearance, read_vector

TASKS = ("auto", "regression", "classification", "probability")
_MIN_ROWS_PER_VALUE = 5
_MANY_CLASSES = 20
# Squares of importances, which are squares of y, must fit a float64.
_MAX_RANGE = 1e70


class Target(NamedTuple):
    """The response as numbers or class indices."""

    values: NDArray[np.number]
    n_classes: int  # 0 for numbers.
    task: str


def read_target(y: Vector, task: str) -> Target:
    """Check y and resolve `task`."""
    is_categorical = isinstance(y, nw.Series) and y.dtype in (nw.Categorical, nw.Enum)
    if task == "regression" and is_categorical:
        y = y.to_numpy()
    column = read_vector(y, "y")
    if task == "regression" and column.levels is not None:
        column = parse_text(column, "y")
        if column.levels is not None:
            raise ValueError(f"task='regression' needs numbers, but y holds {column.levels[0]!r}.")
        column = read_vector(column.values, "y")
    distinct = np.unique(column.values)
    if task == "auto":
        are_labels = is_categorical or column.levels is not None
        are_classes = are_labels or _look_like_classes(distinct, len(column.values))
        task = "classification" if are_classes else "regression"
    if len(distinct) == 1:
        raise ValueError("y is constant (1 class or value), so no feature can explain it.")
    if task == "regression":
        return Target(_check_range(column.values.astype(np.float64)), 0, task)
    if len(distinct) > max(_MANY_CLASSES, len(column.values) / 2):
        raise ValueError(
            f"y has {len(distinct)} classes in {len(column.values)} rows, too many to learn. "
            "If it is a measurement, pass it as numbers with task='regression'."
        )
    return Target(number_by_appearance(column.values), len(distinct), task)


def _look_like_classes(distinct: NDArray[np.floating], n_rows: int) -> bool:
    is_a_run = distinct[0] in (0, 1) and bool((np.diff(distinct) == 1).all())
    return len(distinct) == 2 or (is_a_run and n_rows >= _MIN_ROWS_PER_VALUE * len(distinct))


def _check_range(values: NDArray[np.float64]) -> NDArray[np.float64]:
    extent = float(values.max()) - float(values.min())
    if not 1 / _MAX_RANGE <= extent <= _MAX_RANGE:
        raise ValueError(f"The range of y, {extent:g}, must lie between 1e-70 and 1e70. Rescale y.")
    return values
