"""A user's scikit-learn estimator in place of the built-in forest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object

from .._inference.held_out import Fold, Rises
from .._input.folds import draw_folds
from .._input.samples import Samples
from .._input.tables import Table, take_rows, with_column_reordered
from .._parallel import Runner
from .own_importances import REMEDY, own_importances

_FEATURES_PER_TASK = 32
_N_PERMUTATION_FOLDS = 2


def task_of(estimator: Any, task: str) -> str:
    """Return the task that the estimator implies, if `task` agrees with it."""
    if is_classifier(estimator) and task not in ("regression", "survival"):
        if task == "probability" and not hasattr(estimator, "predict_proba"):
            raise ValueError("task='probability' needs an estimator with predict_proba.")
        return "classification" if task == "auto" else task
    if is_regressor(estimator) and task in ("auto", "regression", "survival"):
        return "regression" if task == "auto" else task
    if is_classifier(estimator) or is_regressor(estimator):
        raise ValueError(f"task={task!r} does not suit the estimator {estimator!r}.")
    raise ValueError(f"estimator must be a classifier or a regressor, got {estimator!r}.")


def allows_nan(estimator: Any) -> bool:
    """Read the estimator's tag. A Pipeline has none, so follow its steps up to an imputer."""
    if not isinstance(estimator, Pipeline):
        return bool(get_tags(estimator).input_tags.allow_nan)
    for _, step in estimator.steps:
        if hasattr(step, "missing_values") or hasattr(step, "transformers"):
            return True
        if step not in (None, "passthrough") and not allows_nan(step):
            return False
    return True


def requested_groups(
    estimator: Any, groups: NDArray[np.intp] | None
) -> dict[str, NDArray[np.intp]]:
    """Return `groups` as an argument of the estimator's `fit`, if metadata routing sends it."""
    if groups is None or not get_config()["enable_metadata_routing"]:
        return {}
    return dict.fromkeys(get_routing_for_object(estimator).consumes("fit", ["groups"]), groups)


@dataclass(frozen=True)
class EstimatorModel:
    """Clones of an estimator, on X as the user gave it."""

    estimator: Any
    X: Table
    samples: Samples
    fit_params: dict[str, NDArray[Any]]  # Each has one value a row.
    task: str
    importance: str | Callable[[Any], Any]

    def importances(
        self, sources: NDArray[np.int32], rng: np.random.Generator, runner: Runner
    ) -> NDArray[np.float64]:
        """Fit `y[line]` for each line of `sources`; return (lines, features) importances."""
        model, lines = self._seeded(rng), list(sources)
        if self.importance != "permutation":
            # Only a fit can tell whether the estimator has importances.
            with runner.portion(1 / len(lines)):
                (first,) = runner.map(_read_importances, model, lines[:1])
            if first is not None:
                found = chain([first], runner.map(_read_importances, model, lines[1:]))
                return np.array([_check_importances(line, self.X.shape[1]) for line in found])
        if hasattr(self.estimator, "predict_proba") and self.task == "classification":
            model = replace(model, task="probability")  # Votes tie too often to beat a shuffle.
        shared = model, int(rng.integers(2**63))
        return np.array(list(runner.map(_permutation_importances, shared, lines)))

    def held_out_rises(
        self, folds: list[Fold], n_repeats: int, rng: np.random.Generator, runner: Runner
    ) -> Iterator[Rises]:
        """Fit each fold; yield its test rows' rises in loss when a feature is shuffled."""
        with runner.portion(0.3):
            trains = [train for train, _ in folds]
            fits = list(runner.map(EstimatorModel.fit_rows, self._seeded(rng), trains))
        features = np.arange(self.X.shape[1])
        tasks = [
            (fold, features[first : first + _FEATURES_PER_TASK], int(rng.integers(2**63)))
            for fold in range(len(folds))
            for first in features[::_FEATURES_PER_TASK]
        ]
        return runner.map(_shuffle_features, (self, fits, folds, n_repeats), tasks)

    def _seeded(self, rng: np.random.Generator) -> Self:
        """Give all fits one seed, so that they differ in their data alone."""
        estimator, seed = clone(self.estimator), int(rng.integers(2**31))
        unseeded = {
            name: seed
            for name, value in estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        }
        return replace(self, estimator=estimator.set_params(**unseeded))

    def with_shuffled_y(self, sources: NDArray[np.int32]) -> Self:
        """Return the same model, for `y[sources]`."""
        target = self.samples.target
        target = target._replace(values=target.values[sources])
        return replace(self, samples=self.samples.with_target(target))

    def fit_rows(self, rows: NDArray[np.intp]) -> Any:
        """Fit a clone to a copy of some rows, so that it cannot write to the caller's data."""
        params = {name: values[rows] for name, values in self.fit_params.items()}
        X, y = take_rows(self.X, rows), self.samples.labels[rows]
        return clone(self.estimator).fit(X, y, **params)

    def shuffling_rises(
        self,
        fitted: Any,
        rows: NDArray[np.intp],
        features: NDArray[np.intp],
        n_repeats: int,
        rng: np.random.Generator,
    ) -> NDArray[np.float64]:
        """Return the (features, rows) rises in loss when one feature at a time is shuffled."""
        X, y = take_rows(self.X, rows), self.samples.labels[rows]
        baseline = self._losses(fitted, X, y)
        rises = np.zeros((len(features), len(rows)))
        for feature, line in zip(features, rises, strict=True):
            for _ in range(n_repeats):
                shuffled = with_column_reordered(X, int(feature), rng.permutation(len(rows)))
                line += (self._losses(fitted, shuffled, y) - baseline) / n_repeats
        return rises

    def _losses(self, fitted: Any, X: Table, y: NDArray[Any]) -> NDArray[np.float64]:
        """Return the loss of each row."""
        if self.task == "probability":
            is_true_class = y[:, None] == fitted.classes_
            return np.asarray((1 - (fitted.predict_proba(X) * is_true_class).sum(axis=1)) ** 2)
        predicted = np.ravel(fitted.predict(X))
        if self.task == "classification":
            return np.asarray(predicted != y, dtype=float)
        return np.asarray((predicted - y.astype(float)) ** 2)


def _shuffle_features(
    shared: tuple[EstimatorModel, list[Any], list[Fold], int],
    task: tuple[int, NDArray[np.intp], int],
) -> Rises:
    (model, fits, folds, n_repeats), (fold, features, seed) = shared, task
    rows, rng = folds[fold][1], np.random.default_rng(seed)
    rises = model.shuffling_rises(fits[fold], rows, features, n_repeats, rng)
    lines, places = np.nonzero(rises)
    return Rises(fold, features[lines], rows[places], rises[lines, places])


def _permutation_importances(
    shared: tuple[EstimatorModel, int], sources: NDArray[np.int32]
) -> NDArray[np.float64]:
    """Use held-out rows: on its own rows, a model that learns noise makes every feature count."""
    model, rng = shared[0].with_shuffled_y(sources), np.random.default_rng(shared[1])
    features = np.arange(model.X.shape[1])
    totals = np.zeros(len(features))
    for train, test in draw_folds(_N_PERMUTATION_FOLDS, model.samples, rng):
        totals += model.shuffling_rises(model.fit_rows(train), test, features, 1, rng).sum(axis=1)
    return totals / len(sources)


def _read_importances(model: EstimatorModel, sources: NDArray[np.int32]) -> Any:
    fitted = model.with_shuffled_y(sources).fit_rows(np.arange(len(sources)))
    if callable(model.importance):
        return np.asarray(model.importance(fitted), dtype=float)
    return own_importances(fitted, model.X.shape[1])


def _check_importances(found: Any, n_features: int) -> NDArray[np.float64]:
    values = np.asarray(found, dtype=float)
    if values.shape != (n_features,):
        raise ValueError(
            f"The estimator's importances have shape {values.shape}, which does not map to the "
            f"{n_features} columns of X. {REMEDY}"
        )
    if not np.isfinite(values).all():
        raise ValueError("The estimator's importances contain NaN or infinity.")
    return values
