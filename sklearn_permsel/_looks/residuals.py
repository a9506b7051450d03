"""What a model of the features found leaves of y, out of sample."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.special import expit

from .._forest import BinnedFeatures
from .._inference.linear import centred_span, fit_logistic, orthonormal, unit_length
from .._inference.survival import Survival
from .._inference.units import Units
from .basis import Basis
from .responses import Kind, Response, normal_scores

Floats = NDArray[np.float64]

_PENALTIES = np.logspace(-3, 2, 11)
_CURVE_SCALE = 0.6  # Curves are shrunk more than trends.
_MAX_LEVELS = 512
_LINK_PENALTY = 0.1


class Ridge:
    """Ridge regression on one design, for any response, with the penalty by leave-one-out."""

    def __init__(self, design: Floats) -> None:
        """Take centred columns, of shape (columns, units)."""
        if len(design) < design.shape[1]:
            self._sizes, rotation = np.linalg.eigh(design @ design.T)
            self._directions = unit_length(rotation.T @ design)
        else:
            self._sizes, directions = np.linalg.eigh(design.T @ design)
            self._directions = directions.T
        sizes = np.maximum(self._sizes, 0)
        self._shrinkage = sizes / (sizes + _PENALTIES[:, None])
        self._leverages = self._shrinkage @ self._directions**2 + 1 / design.shape[1]

    def residuals(self, y: Floats) -> Floats:
        """Return each unit's error when it is left out of the fit. y is centred."""
        fitted = (self._shrinkage * (self._directions @ y)) @ self._directions
        errors = (y - fitted) / np.maximum(1 - self._leverages, 1e-6)
        return np.asarray(errors[np.argmin((errors**2).sum(axis=1))])


def additive_models(features: BinnedFeatures, units: Units) -> list[Ridge]:
    """Prepare a model of straight lines, one of trends in the ranks, and one of curves."""

    def reduced(values: Floats) -> Floats:
        return units.centred(units.means(values))

    basis = Basis(features)
    trend, *curves = orthonormal([*map(reduced, (basis.normal_scores(), *basis.curves()))])
    line = unit_length(reduced(basis.values()))
    levels = reduced(level_indicators(features)) / np.sqrt(units.count / 4)
    designs = [line], [trend], [trend, *(_CURVE_SCALE * curve for curve in curves)]
    return [Ridge(np.vstack([*design, levels])) for design in designs]


def level_indicators(features: BinnedFeatures) -> Floats:
    """Mark the commonest levels of the categories, and the missing values of all features."""
    bins = np.asarray(features.bins)
    levels = [
        (count, feature, level)
        for feature, line in enumerate(bins)
        for level, count in enumerate(np.bincount(line))
        if count and (features.is_category[feature] or level >= features.n_bins[feature])
    ]
    lines = [bins[feature] == level for _, feature, level in sorted(levels)[-_MAX_LEVELS:]]
    return np.array(lines, float).reshape(-1, bins.shape[1])


def residuals_of(
    response: Response,
    models: list[Ridge],
    units: Units,
    other_errors: Callable[[Floats], Floats] | None = None,
) -> Response:
    """Subtract the best blend of the models, and of another if its errors are given."""
    centred, candidates = units.centred(response.columns), [model.residuals for model in models]

    def errors(y: Floats) -> Floats:
        return _blend([find(y) for find in [*candidates, other_errors] if find is not None])

    if response.kind is not Kind.NUMBERS:
        columns = [_through_link(response, *pair) for pair in enumerate(map(errors, centred))]
        kind = Kind.CLASS_RESIDUALS if response.are_classes else response.kind
        return response._replace(columns=np.array(columns), kind=kind)
    # Effects add up on y's own scale, or else often on that of its normal scores.
    scales = unit_length(
        np.vstack([centred, units.centred(normal_scores(units.centred(response.tamed)))]), 1e-12
    )
    best = min(scales, key=lambda y: min((find(y) ** 2).sum() for find in candidates))
    return response._replace(columns=errors(best)[None], kind=Kind.RESIDUALS)


def _blend(candidates: list[Floats]) -> Floats:
    """Return the convex combination of the errors that has the least sum of squares."""
    errors = np.array(candidates).T
    # Non-negative least squares with one more equation, sum = 1, has the same direction.
    scaled = errors / max(float(np.linalg.norm(errors)), 1e-300)
    directions, triangle = np.linalg.qr(np.vstack([scaled, np.ones(len(candidates))]))
    weights = nnls(triangle, directions[-1])[0]
    return np.asarray(errors @ weights / weights.sum())


def _through_link(response: Response, column: int, errors: Floats) -> Floats:
    """Put the predictions into a logistic or Cox model, so that sure rows leave no residual."""
    values = response.columns[column]
    predictions = values - errors
    # Left-out predictions of noise point away from y; a negative slope would leak it.
    predictions *= (predictions - predictions.mean()) @ values > 0
    terms = np.array(
        [predictions, *([] if response.predictors is None else [response.predictors[column]])]
    )
    basis = centred_span(terms)
    if isinstance(response.observed, Survival):
        return response.observed.residuals(response.observed.fit_cox(basis))
    indicator = values if response.observed is None else response.observed[column]
    return np.asarray(indicator - expit(fit_logistic(basis, indicator, _LINK_PENALTY)))
