"""What the two selectors that run a single test share: the model and the p-values."""

import inspect
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags, get_tags

from ._base import BaseSelector, Data
from ._inference.pvalues import PValues, is_at_most
from ._models import Model
from ._models.estimator import EstimatorModel, allows_nan, task_of
from ._parameters import check_count, count_or_fraction, resolve_mtry
from ._warnings import warn

_FOREST_PARAMETERS = ("n_estimators", "mtry", "min_node_size")
_GUARANTEES = {
    "fdr_bh": "False discovery rate",
    "fdr_by": "False discovery rate",
    "holm": "Family-wise error rate",
    "max_t": "Family-wise error rate",
}


class SingleTestSelector(BaseSelector):
    """A selector that gives each feature one p-value, from the forest or any estimator."""

    estimator: Any
    correction: str | None
    n_estimators: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags.allow_nan = allows_nan(self.estimator)
            tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        return tags

    def _requested_task(self, case_weight: Any) -> str:
        if self.estimator is None:
            return self.task
        if not hasattr(self.estimator, "__sklearn_tags__") or isinstance(self.estimator, type):
            raise ValueError(f"estimator must be a scikit-learn estimator; got {self.estimator!r}.")
        defaults = inspect.signature(type(self)).parameters
        for name in _FOREST_PARAMETERS:
            if getattr(self, name) != defaults[name].default:
                raise ValueError(
                    f"{name} sets the built-in forest, which estimator replaces. "
                    "Set the estimator's own parameters instead."
                )
        if case_weight is not None:
            raise ValueError("case_weight is for the built-in forest, which estimator replaces.")
        return task_of(self.estimator, self.task)

    def _make_model(
        self, data: Data, importance: Any, mtry: Any, min_node_size: Any, n_training_rows: int
    ) -> Model:
        """Set `mtry_` and `min_node_size_`, and return what will be fitted."""
        samples = data.samples
        if self.estimator is not None:
            self.mtry_ = self.min_node_size_ = None
            getter = importance if callable(importance) else None
            return EstimatorModel(self.estimator, data.X, samples.labels, self.task_, getter)
        self.mtry_ = resolve_mtry(mtry, self.n_features_in_)
        self.min_node_size_ = count_or_fraction(min_node_size, "min_node_size", n_training_rows)
        n_trees = check_count(self.n_estimators, "n_estimators", 1)
        return self._make_forest(data, n_trees, self.mtry_, self.min_node_size_, importance)

    def _set_pvalues(
        self,
        pvalues: PValues,
        adjusted: NDArray[np.float64],
        is_tested: NDArray[np.bool_],
        remedy: str,
    ) -> None:
        """Store the p-values, and warn if their resolution is what holds features back."""
        self.pvalues_, self.adjusted_pvalues_ = pvalues.values, adjusted
        self._n_tested, self._correction = int(is_tested.sum()), self.correction
        n_held_back = (pvalues.at_limit & ~is_at_most(adjusted, self._level())).sum()
        if n_held_back and self.correction != "max_t":
            warn(
                f"{n_held_back} feature(s) beat every null value, but the null is too small to "
                f"make them significant at alpha={self._level():.3g}. {remedy}"
            )

    @property
    def expected_false_positives_(self) -> float:
        """How many features chance alone would make significant, in an uncorrected test."""
        level = self.alpha_
        if self._correction is not None:
            raise AttributeError("expected_false_positives_ exists only with correction=None.")
        return level * self._n_tested

    def _describe_test(self) -> str:
        if self._correction is not None:
            return f"{_GUARANTEES[self._correction]} {self.alpha_:.3g} ({self._correction})"
        expected = self.expected_false_positives_
        count = f"{expected:,.0f}" if expected >= 10 else f"{expected:.2g}"
        return f"Uncorrected p ≤ {self.alpha_:.3g}: chance alone would pick about {count}"
