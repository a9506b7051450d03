"""All the arguments of `fit`, checked together."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._forest.features import MAX_FEATURES
from .._forest.response import MAX_ROWS
from .._inference.shuffles import is_constant_within
from .tables import Table
from .target import Target, read_target
from .vectors import check_vector, read_groups, read_weights


class Samples(NamedTuple):
    """What is known of the rows, apart from their features."""

    is_kept: NDArray[np.bool_]  # For each row of X. All else describes the kept rows only.
    labels: NDArray[Any]  # y as it was given.
    target: Target
    weights: NDArray[np.float64] | None
    groups: NDArray[np.intp] | None

    @property
    def kept_rows(self) -> NDArray[np.intp] | slice:
        """An index of the kept rows that makes no copy when it can."""
        return slice(None) if self.is_kept.all() else np.flatnonzero(self.is_kept)

    @property
    def units(self) -> NDArray[np.intp]:
        """For each row, the number of its independent unit: its group, or else itself."""
        return np.arange(len(self.labels)) if self.groups is None else self.groups

    def weights_follow_label(self) -> bool:
        """Tell whether the weights belong to the classes, and so move with them in a shuffle."""
        if self.weights is None or not self.target.n_classes:
            return False
        return is_constant_within(self.weights, self.target.values.astype(np.intp))


def read_samples(X: Table, y: Any, case_weight: Any, groups: Any, task: str) -> Samples:
    """Check the arguments that go with X, and drop the rows of weight zero."""
    n_rows, n_features = X.shape
    if n_rows > MAX_ROWS or n_features > MAX_FEATURES:
        raise ValueError(
            f"X has {n_rows:,} rows and {n_features:,} features; "
            f"the limits are {MAX_ROWS:,} and {MAX_FEATURES:,}."
        )
    if y is None:
        raise ValueError("This selector requires y to be passed, but the target y is None.")
    weights = np.ones(n_rows) if case_weight is None else read_weights(case_weight, n_rows)
    kept = np.flatnonzero(weights)
    y = check_vector(y, "y", n_rows)[kept]
    return Samples(
        weights > 0,
        y.to_numpy() if isinstance(y, nw.Series) else y,
        read_target(y, task),
        None if (weights[kept] == 1).all() else weights[kept],
        None if groups is None else read_groups(check_vector(groups, "groups", n_rows)[kept]),
    )
