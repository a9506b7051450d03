"""A user's scikit-learn estimator in place of the built-in forest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._inference.held_out import Fold, Rises
from .._input.tables import Table, take_rows, with_column_reordered
from .._parallel import Runner

_FEATURES_PER_TASK = 32
_USE_A_CALLABLE = "Pass importance=, a function from the fitted estimator to one value a column."


def task_of(estimator: Any, task: str) -> str:
    """Return the task that the estimator implies, if `task` agrees with it."""
    if is_classifier(estimator) and task != "regression":
        if task == "probability" and not hasattr(estimator, "predict_proba"):
            raise ValueError("task='probability' needs an estimator with predict_proba.")
        return "classification" if task == "auto" else task
    if is_regressor(estimator) and task in ("auto", "regression"):
        return "regression"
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


@dataclass(frozen=True)
class EstimatorModel:
    """Clones of an estimator, on X as the user gave it."""

    estimator: Any
    X: Table
    y: NDArray[Any]
    task: str
    importance: Callable[[Any], Any] | None = None

    def importances(
        self, sources: NDArray[np.int32], rng: np.random.Generator, runner: Runner
    ) -> NDArray[np.float64]:
        """Fit `y[line]` for each line of `sources`; return (lines, features) importances."""
        return np.array(list(runner.map(_importances, (self, self._seeded(rng)), list(sources))))

    def held_out_rises(
        self, folds: list[Fold], n_repeats: int, rng: np.random.Generator, runner: Runner
    ) -> Iterator[Rises]:
        """Fit each fold; yield its test rows' rises in loss when a feature is shuffled."""
        fits = list(runner.map(_fit_rows, (self, self._seeded(rng)), [train for train, _ in folds]))
        features = np.arange(self.X.shape[1])
        tasks = [
            (fold, features[first : first + _FEATURES_PER_TASK], int(rng.integers(2**63)))
            for fold in range(len(folds))
            for first in features[::_FEATURES_PER_TASK]
        ]
        return runner.map(_shuffle_features, (self, fits, folds, n_repeats), tasks)

    def _seeded(self, rng: np.random.Generator) -> Any:
        """Give all fits one seed, so that they differ in their data alone."""
        estimator, seed = clone(self.estimator), int(rng.integers(2**31))
        unseeded = {
            name: seed
            for name, value in estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        }
        return estimator.set_params(**unseeded)

    def losses(self, fitted: Any, X: Table, y: NDArray[Any]) -> NDArray[np.float64]:
        """Return the loss of each row."""
        if self.task == "probability":
            is_true_class = y[:, None] == fitted.classes_
            return np.asarray((1 - (fitted.predict_proba(X) * is_true_class).sum(axis=1)) ** 2)
        predicted = np.ravel(fitted.predict(X))
        if self.task == "classification":
            return np.asarray(predicted != y, dtype=float)
        return np.asarray((predicted - y.astype(float)) ** 2)


def _fit_rows(shared: tuple[EstimatorModel, Any], rows: NDArray[np.intp]) -> Any:
    model, estimator = shared
    return clone(estimator).fit(take_rows(model.X, rows), model.y[rows])


def _shuffle_features(
    shared: tuple[EstimatorModel, list[Any], list[Fold], int],
    task: tuple[int, NDArray[np.intp], int],
) -> Rises:
    (model, fits, folds, n_repeats), (fold, features, seed) = shared, task
    rows, rng = folds[fold][1], np.random.default_rng(seed)
    X, y = take_rows(model.X, rows), model.y[rows]
    baseline = model.losses(fits[fold], X, y)
    rises = np.zeros((len(features), len(rows)))
    for feature, line in zip(features, rises, strict=True):
        for _ in range(n_repeats):
            shuffled = with_column_reordered(X, int(feature), rng.permutation(len(rows)))
            line += (model.losses(fits[fold], shuffled, y) - baseline) / n_repeats
    lines, places = np.nonzero(rises)
    return Rises(fold, features[lines], rows[places], rises[lines, places])


def _importances(
    shared: tuple[EstimatorModel, Any], sources: NDArray[np.int32]
) -> NDArray[np.float64]:
    model, estimator = shared
    # An estimator with copy=False would otherwise write to the caller's data.
    X = take_rows(model.X, np.arange(len(sources)))
    fitted = clone(estimator).fit(X, model.y[sources])
    found = model.importance(fitted) if model.importance else _own_importances(fitted, X.shape[1])
    values = np.asarray(found, dtype=float)
    if values.shape != (X.shape[1],):
        raise ValueError(
            f"The estimator's importances have shape {values.shape}, which does not map to the "
            f"{X.shape[1]} columns of X. {_USE_A_CALLABLE}"
        )
    if not np.isfinite(values).all():
        raise ValueError("The estimator's importances contain NaN or infinity.")
    return values


def _own_importances(fitted: Any, n_features: int) -> Any:
    if isinstance(fitted, Pipeline):
        values = _own_importances(fitted[-1], n_features)
        return values[_output_positions(fitted, n_features)] if len(fitted) > 1 else values
    if hasattr(fitted, "feature_importances_"):
        return fitted.feature_importances_
    if hasattr(fitted, "coef_"):
        coefficients = fitted.coef_ if fitted.coef_.ndim == 2 else fitted.coef_[None]
        return np.ravel(abs(coefficients).sum(axis=0))
    raise ValueError(
        f"{type(fitted).__name__} has neither feature_importances_ nor coef_. {_USE_A_CALLABLE}"
    )


def _output_positions(pipeline: Pipeline, n_features: int) -> list[int]:
    """Find each input column among the columns that reach the last step, by name."""
    inputs = list(getattr(pipeline, "feature_names_in_", [f"x{i}" for i in range(n_features)]))
    try:
        outputs = list(pipeline[:-1].get_feature_names_out(inputs))
    except AttributeError as error:
        raise ValueError(
            f"The Pipeline's importances cannot be mapped to the columns of X: {error} "
            + _USE_A_CALLABLE
        ) from error
    if set(outputs) != set(inputs):  # A ColumnTransformer puts its step's name in front.
        outputs = [name.partition("__")[2] for name in outputs]
    if sorted(outputs) != sorted(inputs):
        raise ValueError(
            "The Pipeline changes the columns, so its importances do not map to the columns "
            f"of X. {_USE_A_CALLABLE}"
        )
    positions = {name: position for position, name in enumerate(outputs)}
    return [positions[name] for name in inputs]
