"""All the arguments of `fit`, checked together."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._forest import MAX_FEATURES, MAX_ROWS
from .._inference.shuffles import is_constant_within
from .tables import Table
from .target import Target, read_target
from .vectors import Vector, as_array, check_vector, number_by_appearance, read_groups, read_weights


class Samples(NamedTuple):
    """What is known of the rows, apart from their features."""

    is_kept: NDArray[np.bool_]  # For each row of X. All else describes the kept rows only.
    labels: NDArray[Any]  # y for a user's estimator: numbers, or the classes by their names.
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

    def take(self, rows: NDArray[np.intp]) -> "Samples":
        """Keep only the given ones of the kept rows, which must ascend and hold every class."""
        is_kept = np.zeros_like(self.is_kept)
        is_kept[np.flatnonzero(self.is_kept)[rows]] = True
        grades = None if self.target.grades is None else self.target.grades[rows]
        return Samples(
            is_kept,
            self.labels[rows],
            self.target._replace(values=self.target.values[rows], grades=grades),
            None if self.weights is None else self.weights[rows],
            None if self.groups is None else number_by_appearance(self.groups[rows]),
        )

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
    target = read_target(y, task)
    if groups is not None:
        groups = read_groups(check_vector(groups, "groups", n_rows)[kept], target.values)
    return Samples(
        weights > 0,
        _class_labels(y, target) if target.n_classes else target.values,
        target,
        None if (weights[kept] == 1).all() else weights[kept],
        groups,
    )


def _class_labels(y: Vector, target: Target) -> NDArray[Any]:
    """Spell each class in one way: as it first appears, without surrounding space."""
    names = as_array(y)[np.unique(target.values, return_index=True)[1]]
    for position, name in enumerate(names):
        if isinstance(name, str):
            names[position] = name.strip()
    return names[target.values.astype(np.intp)]
