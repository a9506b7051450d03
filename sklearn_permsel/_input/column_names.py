"""The columns that `fit` saw, against which `transform` checks its own."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .tables import Table, column_names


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
