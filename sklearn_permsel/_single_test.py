"""What the two selectors that run a single test share: `estimator` and `correction`."""

import inspect
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags, get_tags

from ._base import BaseSelector
from ._inference.pvalues import PValues, is_at_most
from ._input.samples import Samples
from ._input.tables import Table
from ._input.target import Target
from ._models import Model
from ._models.bagging import Bagging
from ._models.estimator import EstimatorModel, allows_nan, requested_groups, task_of
from ._parameters import check_count, count_or_fraction, resolve_mtry
from ._study.data import Data
from ._study.forests import ResidualForests
from ._study.study import Study
from ._warnings import warn

_FOREST_PARAMETERS = ("n_estimators", "mtry", "min_node_size", "max_samples", "bootstrap")
_GUARANTEES = {
    "fdr_bh": "False discovery rate",
    "fdr_by": "False discovery rate",
    "holm": "Family-wise error rate",
    "max_t": "Family-wise error rate",
}


class SingleTestSelector(BaseSelector):
    """A selector that tests all features at once, with the forest or any estimator."""

    _rests_on_forest = True

    estimator: Any
    correction: str | None
    n_estimators: int
    max_samples: float | None
    bootstrap: bool
    mtry_: int | None
    min_node_size_: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags.allow_nan = allows_nan(self.estimator)
            for name in ("sparse", "string", "categorical"):
                setattr(tags.input_tags, name, getattr(get_tags(self.estimator).input_tags, name))
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count(self.n_estimators, "n_estimators", 1)
        if not isinstance(self.bootstrap, bool | np.bool_):
            raise ValueError(f"bootstrap must be True or False; got {self.bootstrap!r}.")
        if self.estimator is None:
            return
        if not hasattr(self.estimator, "__sklearn_tags__") or isinstance(self.estimator, type):
            raise ValueError(f"estimator must be a scikit-learn estimator; got {self.estimator!r}.")
        defaults = inspect.signature(type(self)).parameters
        for name in _FOREST_PARAMETERS:
            if getattr(self, name) != defaults[name].default:
                raise ValueError(
                    f"{name} sets the built-in forest, which estimator replaces. "
                    "Set the estimator's own parameters instead."
                )

    def _read_samples(self, X: Table, y: Any, task: str, **metadata: Any) -> Samples:
        if self.estimator is None:
            return super()._read_samples(X, y, task, **metadata)
        if metadata["case_weight"] is not None:
            raise ValueError("case_weight is for the built-in forest, which estimator replaces.")
        return super()._read_samples(X, y, task_of(self.estimator, task), **metadata)

    def _check_study(self, study: Study) -> None:
        if self.estimator is None:
            return
        if study.series is not None:
            what = "rows in time order"
            if self.row_order == "auto":
                what += ", which these seem to be (if they are not, set row_order='none')"
        elif len(study.design.columns) or study.samples.outcome.columns:
            what = "covariates or several columns of y"
        else:
            return
        raise ValueError(
            f"estimator cannot be tested with {what}. Use the built-in forest (estimator=None) "
            "or IterativePermutationSelector."
        )

    def _bagging(self) -> Bagging:
        return Bagging(self.max_samples, bool(self.bootstrap))

    def _resolve_bag_size(self, samples: Samples, n_training_rows: int) -> int:
        """Return how many rows a tree draws."""
        size, weights = self._bagging().size(n_training_rows), samples.weights
        draws_every_row = not self.bootstrap and size == n_training_rows
        if draws_every_row and weights is not None and np.ptp(weights):
            raise ValueError(
                "case_weight would have no effect: with bootstrap=False, every tree draws every "
                "row once. Set bootstrap=True, or a smaller max_samples."
            )
        return size

    def _resolve_tree_settings(
        self, mtry: Any, min_node_size: Any, bag_size: int
    ) -> tuple[int, int] | tuple[None, None]:
        """Return `mtry` and `min_node_size` as counts. With an estimator there are none."""
        if self.estimator is not None:
            return None, None
        node_size = count_or_fraction(min_node_size, "min_node_size", bag_size)
        if self.max_samples is not None and bag_size <= node_size:
            raise ValueError(
                f"No tree could split: max_samples={self.max_samples!r} draws {bag_size} row(s), "
                f"and min_node_size makes a leaf of up to {node_size}. Raise max_samples (an int "
                "is a count, a float a fraction), or lower min_node_size."
            )
        return resolve_mtry(mtry, self.n_features_in_), node_size

    def _make_model(self, data: Data, importance: Any) -> Model:
        if self.mtry_ is None or self.min_node_size_ is None:
            fit_params = requested_groups(self.estimator, data.samples.groups)
            samples, study = data.samples, data.study
            if not study.is_plain:  # A regressor fits the survival scores.
                scores = study.forest_columns()[0, study.units.of_row]
                samples = samples.with_target(Target(scores, 0, "regression"))
            return EstimatorModel(
                self.estimator, data.X, samples, fit_params, self.task_, importance
            )
        n_trees = int(self.n_estimators)
        forest = self._make_forest(data, n_trees, self.mtry_, self.min_node_size_, importance)
        forest = replace(forest, bagging=self._bagging())
        return forest if data.study.is_plain else ResidualForests(forest, data.study)

    def _store_test(self, is_tested: NDArray[np.bool_]) -> None:
        self._n_tested, self._correction = int(is_tested.sum()), self.correction

    def _warn_if_null_is_too_small(
        self, pvalues: PValues, adjusted: NDArray[np.float64], remedy: str
    ) -> None:
        level = self._level()
        n_held_back = (pvalues.at_limit & ~is_at_most(adjusted, level)).sum()
        if n_held_back and self.correction != "max_t":
            warn(
                f"{n_held_back} feature(s) beat every null value, but the null is too small to "
                f"make them significant at alpha={level:.3g}. {remedy}"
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
