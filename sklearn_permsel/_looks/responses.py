"""y or its residuals, shuffled and ready for matrix products."""

from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from scipy.stats import rankdata

from .._inference.linear import span, unit_length
from .._inference.sparse_lines import SparseLines
from .._inference.survival import Survival
from .._inference.units import Units
from .._input.outcome import Outcome
from .._input.target import Target

Floats = NDArray[np.float64]

_MAX_UNITS_IN_SINGLE_PRECISION = 2**17
_SCORE_PRIOR = 0.6


class Kind(Enum):
    """What a response holds, which decides the statistics that may look at it."""

    NUMBERS = auto()
    RESIDUALS = auto()  # Their spread reflects a model's leverage as much as y.
    SCORES = auto()  # Of survival. Only their mean is free of the censoring.
    CLASSES = auto()  # Indicators: one for two classes, else one each.
    CLASS_RESIDUALS = auto()


class Response(NamedTuple):
    """One column of y, or what a model leaves of it."""

    columns: Floats  # (columns, units), of a size near 1.
    kind: Kind
    names: list[Any]  # What `effect_on` calls each column.
    scale: float = 1.0  # Back to y's units.
    prior: float = 1.0
    is_primary: bool = True  # False for the reading of a score that `task_` does not name.
    # For residuals that came through a link: the indicators or the survival behind them, and
    # each column's log odds or log risks from the covariates.
    observed: Floats | Survival | None = None
    predictors: Floats | None = None

    @property
    def tamed(self) -> Floats:
        """The columns, with far outliers pulled in but kept in order.

        Ranks are taken after the covariates are removed, and one outlier would decide that fit.
        """
        low, high = np.quantile(self.columns, [0.05, 0.95], axis=1, keepdims=True)
        width = np.where(high > low, high - low, np.inf)
        inside = np.clip(self.columns, low - 2 * width, high + 2 * width)
        excess = (self.columns - inside) / width
        return np.asarray(inside + np.arcsinh(excess) * (high - low) / 100)

    @property
    def are_classes(self) -> bool:
        """Whether the columns stand for classes."""
        return self.kind in (Kind.CLASSES, Kind.CLASS_RESIDUALS)


def read_responses(outcome: Outcome, units: Units) -> list[Response]:
    """Read each column of y. A run of whole numbers is read both as a score and as classes."""
    responses = []
    for name, target in (outcome.columns or {None: outcome.target}).items():
        own = (
            _read_classes(target, name) if target.n_classes else _read_numbers(target.values, name)
        )
        if target.grades is None:
            responses.append(own)
            continue
        codes = np.arange(int(target.grades.max()) + 1)
        classes = (
            own
            if target.n_classes
            else _read_classes(Target(target.grades, len(codes), "", None, codes), name)
        )
        responses += [
            _read_numbers(target.grades, name)._replace(
                prior=_SCORE_PRIOR, is_primary=not target.n_classes
            ),
            classes._replace(prior=1 - _SCORE_PRIOR, is_primary=target.n_classes > 0),
        ]
    return [response._replace(columns=units.means(response.columns)) for response in responses]


def _read_numbers(values: NDArray[Any], name: Any) -> Response:
    scale = float(np.ptp(values))
    return Response((values[None] - values.min()) / scale, Kind.NUMBERS, [name], scale)


def _read_classes(target: Target, name: Any) -> Response:
    """Of two classes, the later in sort order stands for both."""
    classes = np.argsort(target.class_names)[int(target.n_classes == 2) :]
    names = [
        each if name is None else f"{name}={each}" for each in target.class_names[classes].tolist()
    ]
    return Response((target.values == classes[:, None]).astype(float), Kind.CLASSES, names)


def count_columns(responses: list[Response]) -> int:
    """Count the independent columns, which the cost of a look grows with."""
    return sum(max(1, len(response.columns) - 1) for response in responses)


def ranks_of(columns: Floats) -> Floats:
    """Rank each line. Values that differ by rounding error alone tie."""
    return np.asarray(rankdata(np.round(unit_length(columns, 1e-12), 12), axis=1))


def normal_scores(columns: Floats) -> Floats:
    """Replace each line's values by the normal quantiles of their ranks."""
    return np.asarray(ndtri(ranks_of(columns) / (columns.shape[1] + 1)))


def fixed_point(lines: NDArray[np.floating] | SparseLines) -> Any:
    """Round lines of length at most 1 to whole numbers, whose dot products are exact.

    So shuffles that tie do so exactly, and no BLAS library or thread count changes a bit.
    Sparse lines become a sparse matrix, for columns with margins.
    """
    n_units = lines.shape[-1]
    dtype = np.float32 if n_units <= _MAX_UNITS_IN_SINGLE_PRECISION else np.float64
    values = lines.values if isinstance(lines, SparseLines) else lines
    scaled = np.multiply(values, fixed_point_scale(n_units), dtype=dtype, order="C")
    np.rint(scaled, out=scaled)
    return lines.layout.matrix(scaled) if isinstance(lines, SparseLines) else scaled


def fixed_point_scale(n_units: int) -> float:
    """Return what `fixed_point` multiplies by: just under the root of the largest exact sum."""
    return 4e3 if n_units <= _MAX_UNITS_IN_SINGLE_PRECISION else 9e7


class ShuffledResponse(NamedTuple):
    """Versions of a response, in fixed point, each of shape (units, columns, 1 + shuffles).

    For sparse features, the units are followed by margins.
    """

    # For classes, these three are the same orthonormal contrasts. For survival, they are the
    # log-rank scores and then twice the Wilcoxon scores.
    values: NDArray[np.floating]
    ranks: NDArray[np.floating]
    scores: NDArray[np.floating]  # Normal scores.
    spread: NDArray[np.floating] | None  # For numbers: distances from the median.
    each_class: NDArray[np.floating] | None  # For three or more classes: one against the rest.
    prior: float

    def narrowed(self, width: int) -> "ShuffledResponse":
        """Keep the response and its first `width - 1` shuffles."""
        if width >= self.scores.shape[2]:
            return self
        parts = (part if part is None else part[:, :, :width].copy() for part in self[:-1])
        return ShuffledResponse._make([*parts, self.prior])


def shuffle_response(
    response: Response, units: Units, permutations: NDArray[np.int32], with_margins: bool = False
) -> ShuffledResponse:
    """Apply (1 + shuffles, units) permutations, the first of which changes nothing."""
    shuffled = partial(_shuffled, units=units, permutations=permutations, with_margins=with_margins)
    centred, scores = units.centred(response.columns), shuffled(_scores(response, units))
    if response.are_classes:
        each_class = shuffled(centred) if len(centred) > 1 else None
        return ShuffledResponse(scores, scores, scores, None, each_class, response.prior)
    tamed = units.centred(response.tamed)
    ranks = scores if response.kind is Kind.SCORES else shuffled(ranks_of(tamed))
    distances = np.abs(tamed - np.median(tamed))
    spread = shuffled(normal_scores(distances)) if response.kind is Kind.NUMBERS else None
    return ShuffledResponse(shuffled(centred), ranks, scores, spread, None, response.prior)


def shuffle_scores(
    response: Response, units: Units, permutations: NDArray[np.int32]
) -> NDArray[np.floating]:
    """Return the `scores` of `shuffle_response` alone."""
    return _shuffled(_scores(response, units), units, permutations, with_margins=False)


def _scores(response: Response, units: Units) -> Floats:
    columns = units.centred(response.columns)
    if isinstance(response.observed, Survival):
        columns = response.observed.wilcoxon_scores(response.columns[0])[None]
    elif not response.are_classes:
        columns = normal_scores(units.centred(response.tamed))
    elif len(columns) > 1:  # Classes add up to 1, so they span one dimension fewer.
        columns = np.vstack([span(columns), np.zeros_like(columns)])[: len(columns) - 1]
    return columns


def _shuffled(
    columns: Floats, units: Units, permutations: NDArray[np.int32], with_margins: bool
) -> NDArray[np.floating]:
    lines = unit_length(units.centred(columns), 1e-12)
    versions = [fixed_point(units.shuffled(line, permutations)).T for line in lines]
    versions = [*map(units.margins.appended_to, versions)] if with_margins else versions
    return np.ascontiguousarray(np.stack(versions, axis=1))
