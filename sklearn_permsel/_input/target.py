"""The response, and whether it is numbers or classes."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._warnings import warn
from .cells import Column, is_ordered_category
from .levels import levels_repeat
from .spellings import is_missing_marker
from .text import (
    FEW_LEVELS,
    are_codes,
    check_not_nearly_numbers,
    may_be_measurements,
    parse_text,
    stray_text,
)
from .vectors import Vector, as_array, number_by_appearance, read_vector, warn_of_odd_labels

TASKS = ("auto", "regression", "classification", "probability", "survival")
_MIN_ROWS_PER_VALUE = 5
_MANY_CLASSES = 20
# Squares of importances, which are squares of y, must fit a float64.
_MAX_RANGE = 1e70


class Target(NamedTuple):
    """The response as numbers or class indices."""

    values: NDArray[np.number]
    n_classes: int  # 0 for numbers.
    task: str
    # y minus its minimum, where `task` was left open and y may as well be a score as class codes.
    grades: NDArray[np.float64] | None = None
    class_names: Any = ()  # An array, by class index.

    def take(self, rows: NDArray[np.intp]) -> "Target":
        """Keep only the given rows, which must hold every class."""
        grades = None if self.grades is None else self.grades[rows]
        return self._replace(values=self.values[rows], grades=grades)


def read_target(y: Vector, task: str) -> Target:
    """Check y and resolve `task`."""
    column = _read_response(y, task)
    values, distinct = column.values, np.unique(column.values)
    if len(distinct) == 1:
        raise ValueError("y is constant (1 class or value), so no feature can explain it.")
    grades = None
    if task == "auto":
        if column.levels is None and _look_like_grades(distinct, len(values)):
            grades = values.astype(np.float64) - distinct[0]
        is_ordered = isinstance(y, nw.Series) and is_ordered_category(y)
        are_class_codes = grades is not None and distinct[0] in (0, 1) and not is_ordered
        are_classes = column.levels is not None or len(distinct) == 2 or are_class_codes
        task = "classification" if are_classes else "regression"
    if task == "regression":
        return Target(_check_range(values.astype(np.float64)), 0, task, grades)
    if len(distinct) > max(_MANY_CLASSES, len(values) / 2):
        raise ValueError(
            f"y has {len(distinct)} classes in {len(values)} rows, too many to learn. "
            "If it is a measurement, pass it as numbers with task='regression'."
        )
    warn_of_odd_labels(column, "y")
    classes = number_by_appearance(values)
    return Target(classes, len(distinct), task, grades, _class_names(y, classes))


def _class_names(y: Vector, classes: NDArray[np.intp]) -> NDArray[Any]:
    """Spell each class in one way: as it first appears, without surrounding space."""
    names = as_array(y)[np.unique(classes, return_index=True)[1]]
    for position, name in enumerate(names):
        if isinstance(name, str):
            names[position] = name.strip()
    return names


def _read_response(y: Vector, task: str) -> Column:
    """Read y as labels or as numbers, parsing text where `task` allows."""
    column = read_vector(y, "y")
    if column.levels is None or task in ("classification", "probability"):
        return column
    if task == "auto":
        is_categorical = isinstance(y, nw.Series) and y.dtype == nw.Categorical
        return column if is_categorical else _interpret_text(column)
    numbers = parse_text(read_vector(as_array(y), "y"))
    if numbers.levels is not None:
        stray = stray_text(numbers) or numbers.levels[0]
        raise ValueError(f"task='regression' needs numbers, but y holds {stray!r}.")
    return _complete(numbers, column)


def _interpret_text(text: Column) -> Column:
    """Tell the names of classes from a measurement that a reader left as text."""
    numbers, levels = parse_text(text), text.levels or []
    are_few = len(levels) <= FEW_LEVELS and levels_repeat(text)
    if numbers.levels is None and not are_codes(text):
        # Two words such as "1" and "None" are two classes in any case.
        if are_few and not any(is_missing_marker(level, len(levels) == 2) for level in levels):
            return text
        return _complete(numbers, text)
    check_not_nearly_numbers(text, "y", "set task='classification'")
    if may_be_measurements(text, FEW_LEVELS if numbers.levels is None else 2):
        warn(
            f"y is text that holds numbers, such as {stray_text(text) or levels[0]!r}, and is read "
            f"as {len(levels)} classes without an order. If it is a measurement, convert it to "
            "numbers. If not, set task='classification'."
        )
    return text


def _complete(numbers: Column, text: Column) -> Column:
    """Return the numbers read from text, unless some are missing."""
    if markers := list(filter(is_missing_marker, text.levels or [])):
        raise ValueError(
            f"y is numbers with missing values, written {markers[0]!r}. Drop those rows or fill "
            "them in or, if these are labels, set task='classification'."
        )
    return read_vector(numbers.values, "y")


def _look_like_grades(distinct: NDArray[np.floating], n_rows: int) -> bool:
    is_a_run = distinct[0] % 1 == 0 and bool((np.diff(distinct) == 1).all())
    return is_a_run and 2 < len(distinct) <= n_rows / _MIN_ROWS_PER_VALUE


def _check_range(values: NDArray[np.float64]) -> NDArray[np.float64]:
    extent = float(values.max()) - float(values.min())
    if not 1 / _MAX_RANGE <= extent <= _MAX_RANGE:
        raise ValueError(f"The range of y, {extent:g}, must lie between 1e-70 and 1e70. Rescale y.")
    return values
