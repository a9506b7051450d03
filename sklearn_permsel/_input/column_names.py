"""Columns by name: those that a parameter asks for, and those that `transform` must get."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .tables import Table, column_labels, column_names

_MAX_SHOWN = 20


def as_list(columns: Any) -> list[Any]:
    """Allow one column in place of a list."""
    return (
        [columns] if isinstance(columns, str) or not isinstance(columns, Iterable) else [*columns]
    )


def locate_columns(X: Table, wanted: list[Any], parameter: str) -> list[int]:
    """Return the positions of columns given by name, or else by position."""
    positions = {label: position for position, label in enumerate(column_labels(X))}
    found, unknown = [], []
    for name in wanted:
        if isinstance(name, bool | np.bool_):
            raise ValueError(f"{parameter} takes names or positions of columns, not a mask.")
        if name in positions:
            found.append(positions[name])
        elif isinstance(name, Integral) and -len(positions) <= int(name) < len(positions):
            found.append(int(name) % len(positions))
        else:
            unknown.append(name)
    if unknown := list(dict.fromkeys(unknown)):
        more = f" and {len(unknown) - _MAX_SHOWN:,} more" if len(unknown) > _MAX_SHOWN else ""
        message = f"{parameter} names columns that X lacks: {unknown[:_MAX_SHOWN]}{more}."
        if isinstance(unknown[0], str) and not column_names(X):
            message += " X has no column names. In a Pipeline, call set_output(transform='pandas')."
        raise ValueError(message)
    return found


def remember_columns(selector: BaseEstimator, X: Table) -> None:
    """Set `n_features_in_` and, if X has names, `feature_names_in_`."""
    validate_data(selector, X, skip_check_array=True)
    # Before 1.9, scikit-learn cannot read the names of every kind of table.
    if names := column_names(X):
        selector.feature_names_in_ = np.array(names, dtype=object)


def check_same_columns(selector: BaseEstimator, X: Table) -> None:
    """Require the columns that were remembered."""
    names, fitted_names = column_names(X), list(getattr(selector, "feature_names_in_", []))
    if not names or names != fitted_names:
        validate_data(selector, X, reset=False, skip_check_array=True)
        if names and fitted_names:
            raise ValueError("The feature names should match those passed during fit.")
