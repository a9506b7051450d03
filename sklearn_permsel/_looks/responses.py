"""y or its residuals, shuffled and ready for matrix products."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from scipy.stats import rankdata

from .._input.target import Target
from .basis import unit_length
from .units import Units

Floats = NDArray[np.float64]

_MAX_UNITS_IN_SINGLE_PRECISION = 2**15


class Response(NamedTuple):
    """Numbers in one column, or class indicators: one column for two classes, else one each."""

    columns: Floats  # (columns, units)
    are_classes: bool
    prior: float = 1.0
    has_spread: bool = True  # Whether its spread says something of y, and not of a model.


def first_responses(target: Target, units: Units) -> list[Response]:
    """Read y. Whole numbers that may be a score or class codes are read both ways."""
    readings = [(target, 1.0)]
    if target.grades is not None:
        classes = Target(target.grades, int(target.grades.max()) + 1, "classification")
        readings = [(Target(target.grades, 0, "regression"), 0.6), (classes, 0.4)]
    responses = []
    for reading, prior in readings:
        columns = indicators_or_values(reading)
        columns = units.means((columns - columns.min()) / np.ptp(columns))
        responses.append(Response(columns, reading.n_classes > 0, prior))
    return responses


def indicators_or_values(target: Target) -> Floats:
    """Return y as (columns, rows)."""
    if target.n_classes > 2:
        return np.asarray(target.values == np.arange(target.n_classes)[:, None], dtype=float)
    return target.values[None].astype(float)


def count_columns(responses: list[Response]) -> int:
    """Count the independent columns, which the cost of a look grows with."""
    return sum(max(1, len(response.columns) - 1) for response in responses)


def _ranks(columns: Floats) -> Floats:
    # Values that differ by rounding error alone must tie.
    return np.asarray(rankdata(np.round(unit_length(columns, 1e-12), 12), axis=1))


def normal_scores(columns: Floats) -> Floats:
    """Replace each line's values by the normal quantiles of their ranks."""
    return np.asarray(ndtri(_ranks(columns) / (columns.shape[1] + 1)))


def fixed_point(lines: NDArray[np.floating]) -> NDArray[np.floating]:
    """Round lines of length at most 1 to whole numbers, whose dot products are exact.

    So shuffles that tie do so exactly, and no BLAS library or thread count changes a bit.
    """
    n_units = lines.shape[-1]
    dtype = np.float32 if n_units <= _MAX_UNITS_IN_SINGLE_PRECISION else np.float64
    return np.rint(lines * fixed_point_scale(n_units)).astype(dtype)


def fixed_point_scale(n_units: int) -> float:
    """Return what `fixed_point` multiplies by: just under the root of the largest exact sum."""
    return 4e3 if n_units <= _MAX_UNITS_IN_SINGLE_PRECISION else 9e7


class ShuffledResponse(NamedTuple):
    """Versions of a response, in fixed point, each of shape (units, columns, 1 + shuffles)."""

    # For classes, these three are the same orthonormal contrasts.
    values: NDArray[np.floating]
    ranks: NDArray[np.floating]
    scores: NDArray[np.floating]  # Normal scores.
    spread: NDArray[np.floating] | None  # For numbers: distances from the median.
    each_class: NDArray[np.floating] | None  # For three or more classes: one against the rest.
    prior: float

    def narrowed(self, width: int) -> "ShuffledResponse":
        """Keep the response and its first `width - 1` shuffles."""
        parts = (part if part is None else part[:, :, :width].copy() for part in self[:-1])
        return ShuffledResponse._make([*parts, self.prior])


def shuffle_response(
    response: Response, units: Units, permutations: NDArray[np.integer]
) -> ShuffledResponse:
    """Apply (1 + shuffles, units) permutations, the first of which changes nothing."""

    def shuffled(columns: Floats) -> NDArray[np.floating]:
        lines = fixed_point(unit_length(units.centred(columns), 1e-12))
        return np.stack([line.take(permutations.T) for line in lines], axis=1)

    centred = units.centred(response.columns)
    if response.are_classes:
        contrasts = shuffled(_span(centred))
        each_class = shuffled(centred) if len(centred) > 1 else None
        return ShuffledResponse(contrasts, contrasts, contrasts, None, each_class, response.prior)
    distances = np.abs(centred - np.median(centred))
    spread = shuffled(normal_scores(distances)) if response.has_spread else None
    values, ranks, scores = map(shuffled, (centred, _ranks(centred), normal_scores(centred)))
    return ShuffledResponse(values, ranks, scores, spread, None, response.prior)


def _span(columns: Floats) -> Floats:
    """Return orthonormal lines that span centred class indicators, which sum to zero."""
    if len(columns) == 1:
        return columns
    _, sizes, directions = np.linalg.svd(columns, full_matrices=False)
    return np.asarray((directions * (sizes > 1e-9)[:, None])[: len(columns) - 1])
