"""The transformer side of the selectors: from a mask of features to selected columns."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import assert_all_finite, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ._input.output import restore_columns, select_columns
from ._input.tables import Table, check_table, column_names, is_frame
from ._warnings import warn


class TableSelector(SelectorMixin, BaseEstimator):
    """A selector whose `transform` keeps the values and types of any table."""

    # scikit-learn has no public way to read back `set_output`, so it is recorded here too.
    _container: str | None = None

    @abstractmethod
    def _why_empty(self) -> str:
        """Name the remedies for an empty selection."""

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose what `transform` returns.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"} or None, default=None
            The container. None changes nothing.

        Returns
        -------
        self : object
            This selector.
        """
        super().set_output(transform=transform)
        if transform is not None:
            self._container = transform
        return self

    def __sklearn_clone__(self) -> Self:
        return super().__sklearn_clone__().set_output(transform=self._container)

    def _remember_columns(self, X: Table) -> None:
        validate_data(self, X, skip_check_array=True)
        # Before 1.9, scikit-learn cannot read the names of every kind of table.
        if names := column_names(X):
            self.feature_names_in_ = np.array(names, dtype=object)

    def _check_columns(self, X: Table) -> None:
        names, fitted_names = column_names(X), list(getattr(self, "feature_names_in_", []))
        if not names or names != fitted_names:
            validate_data(self, X, reset=False, skip_check_array=True)
            if names and fitted_names:
                raise ValueError("The feature names should match those passed during fit.")

    def transform(self, X: Any) -> Table:
        """Reduce X to the selected features.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Data with the columns that `fit` saw.

        Returns
        -------
        X_selected : ndarray, sparse matrix or data frame of shape (n_samples, n_selected)
            After `set_output`, a data frame whose columns keep their types.
        """
        columns = self.get_support(indices=True)
        X = check_table(X, min_rows=1)
        self._check_columns(X)
        if not is_frame(X) and not get_tags(self).input_tags.allow_nan:
            assert_all_finite(X, input_name="X")
        if len(columns) == 0:
            warn(f"No features were selected. {self._why_empty()}")
        return select_columns(X, columns, self._container or get_config()["transform_output"])

    def inverse_transform(self, X: Any) -> Table:
        """Put the selected features back in their places, with zeros in the others.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_selected)
            What `transform` returned.

        Returns
        -------
        X_original : ndarray or sparse matrix of shape (n_samples, n_features)
            As wide as the data that `fit` saw.
        """
        check_is_fitted(self)
        support = self.get_support()
        if not support.any() and np.shape(X)[1:] == (0,):
            return np.zeros((np.shape(X)[0], len(support)))
        X = check_table(X, min_rows=1)
        if X.shape[1] != support.sum():
            raise ValueError(f"X has {X.shape[1]} features, but {support.sum()} were selected.")
        return restore_columns(X, support)
