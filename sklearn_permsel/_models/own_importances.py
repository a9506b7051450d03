"""The importances that a fitted estimator has of itself, one for each column of X."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

REMEDY = (
    "Pass importance='permutation', or a function from the fitted estimator to one value a column."
)


def own_importances(fitted: Any, n_features: int) -> Any:
    """Read `feature_importances_` or the size of `coef_`; None if there is neither."""
    if isinstance(fitted, Pipeline):
        values = own_importances(fitted[-1], n_features)
        if values is None or len(fitted) == 1:
            return values
        return values[_output_positions(fitted, n_features)]
    if hasattr(fitted, "best_estimator_"):
        return own_importances(fitted.best_estimator_, n_features)
    if getattr(fitted, "importance_type", None) == "split":
        # LightGBM counts splits by default, and it splits as often on a shuffled y.
        return fitted.booster_.feature_importance("gain")
    if hasattr(fitted, "feature_importances_"):
        return fitted.feature_importances_
    if hasattr(fitted, "coef_"):
        coefficients = fitted.coef_ if fitted.coef_.ndim == 2 else fitted.coef_[None]
        return np.ravel(abs(coefficients).sum(axis=0))
    return None


def _output_positions(pipeline: Pipeline, n_features: int) -> list[int]:
    """Find each input column among the columns that reach the last step, by name."""
    inputs = list(getattr(pipeline, "feature_names_in_", [f"x{i}" for i in range(n_features)]))
    try:
        outputs = list(pipeline[:-1].get_feature_names_out(inputs))
    except AttributeError as error:
        raise ValueError(
            f"The Pipeline's importances cannot be mapped to the columns of X: {error} " + REMEDY
        ) from error
    if set(outputs) != set(inputs):  # A ColumnTransformer puts its step's name in front.
        outputs = [name.partition("__")[2] for name in outputs]
    if sorted(outputs) != sorted(inputs):
        raise ValueError(
            "The Pipeline changes the columns, so its importances do not map to the columns "
            f"of X. {REMEDY}"
        )
    positions = {name: position for position, name in enumerate(outputs)}
    return [positions[name] for name in inputs]
