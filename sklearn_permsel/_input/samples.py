"""All the arguments of `fit`, checked together."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._forest import MAX_FEATURES, MAX_ROWS
from .._inference.shuffles import is_constant_within
from .outcome import Outcome, read_outcome
from .tables import Table
from .target import Target
from .vectors import check_vector, number_by_appearance, read_groups, read_weights


class Samples(NamedTuple):
    """What is known of the rows, apart from their features."""

    is_kept: NDArray[np.bool_]  # For each row of X. All else describes the kept rows only.
    outcome: Outcome
    weights: NDArray[np.float64] | None
    groups: NDArray[np.intp] | None

    @property
    def target(self) -> Target:
        """y as one column. See `Outcome`."""
        return self.outcome.target

    @property
    def targets(self) -> list[Target]:
        """Each column of y."""
        return list(self.outcome.columns.values()) or [self.target]

    @property
    def labels(self) -> NDArray[Any]:
        """y for a user's estimator: numbers, or the classes by their names."""
        target = self.target
        return np.asarray(target.class_names[target.values] if target.n_classes else target.values)

    @property
    def n_rows(self) -> int:
        """The number of kept rows."""
        return len(self.target.values)

    def with_target(self, target: Target) -> "Samples":
        """Put a single column in the place of y."""
        return self._replace(outcome=Outcome(target, {}))

    @property
    def kept_rows(self) -> NDArray[np.intp] | slice:
        """An index of the kept rows that makes no copy when it can."""
        return slice(None) if self.is_kept.all() else np.flatnonzero(self.is_kept)

    @property
    def units(self) -> NDArray[np.intp]:
        """For each row, the number of its independent unit: its group, or else itself."""
        return np.arange(self.n_rows) if self.groups is None else self.groups

    def take(self, rows: NDArray[np.intp]) -> "Samples":
        """Keep only the given ones of the kept rows, which must ascend and hold every class."""
        is_kept = np.zeros_like(self.is_kept)
        is_kept[np.flatnonzero(self.is_kept)[rows]] = True
        return Samples(
            is_kept,
            self.outcome.take(rows),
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
    outcome = read_outcome(y, n_rows, kept, task)
    if groups is not None:
        groups = read_groups(check_vector(groups, "groups", n_rows)[kept], outcome.target.values)
    return Samples(
        weights > 0,
        outcome,
        None if (weights[kept] == 1).all() else weights[kept],
        groups,
    )
