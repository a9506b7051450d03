"""Linear algebra and penalised regressions, on arrays that hold one variable a line."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from .sparse_lines import SparseLines

Floats = NDArray[np.float64]
Lines = TypeVar("Lines", Floats, SparseLines)

_ROUNDING, _MIN_SINGULAR_VALUE = 1e-7, 1e-5


def dots(first: Lines, second: Lines) -> Floats:
    """Return each line's product with the same line of another array."""
    if isinstance(first, SparseLines):
        return first.dots(second)
    return np.asarray(np.einsum("ij,ij->i", first, second))


def unit_length(lines: Lines, floor: float = _ROUNDING) -> Lines:
    """Scale each line to length 1, or to 0 if it is no more than rounding error."""
    lengths = np.sqrt(dots(lines, lines))[:, None]
    return lines * ((lengths > floor) / np.maximum(lengths, floor))


def orthonormal(functions: list[Lines]) -> list[Lines]:
    """Run Gram-Schmidt for each line, down the list. A function that adds nothing becomes 0."""
    done: list[Lines] = []
    for function in functions:
        rest = unit_length(function)
        for earlier in done:
            rest -= earlier * dots(earlier, rest)[:, None]
        done.append(unit_length(rest))
    return done


def span(lines: Floats) -> Floats:
    """Return orthonormal lines that span the given ones, the best represented first."""
    gram = lines @ lines.T
    lengths = np.sqrt(np.diag(gram))
    scales = (lengths > _ROUNDING) / np.maximum(lengths, _ROUNDING)
    squares, rotation = np.linalg.eigh(gram * np.outer(scales, scales))
    kept = np.flatnonzero(squares > _MIN_SINGULAR_VALUE**2)[::-1]
    return np.asarray((rotation[:, kept] / np.sqrt(squares[kept])).T * scales @ lines)


def centred_span(lines: Floats) -> Floats:
    """Return the same for the lines minus their means."""
    return span(lines - lines.mean(axis=1, keepdims=True))


def project_off(lines: Floats, basis: Floats) -> Floats:
    """Subtract from each line its least-squares fit on an orthonormal basis."""
    return lines - (lines @ basis.T) @ basis if len(basis) else lines


def fit_predictor(
    design: Floats, loss: Callable[[Floats], tuple[float, Floats]], penalty: float
) -> Floats:
    """Return the linear predictor that minimises a loss, plus a ridge penalty.

    `loss` maps a predictor to its value and to its residuals, which are minus its gradient.
    """

    def objective(coefficients: Floats) -> tuple[float, Floats]:
        value, residuals = loss(coefficients @ design)
        shrinkage = penalty * coefficients
        return value + float(shrinkage @ coefficients) / 2, shrinkage - design @ residuals

    if not len(design):
        return np.zeros(design.shape[1])
    found = minimize(objective, np.zeros(len(design)), jac=True, method="L-BFGS-B", tol=1e-10)
    return np.asarray(found.x @ design)


def fit_logistic(basis: Floats, indicator: Floats, penalty: float) -> Floats:
    """Regress a class on a centred, orthonormal basis; return the log odds.

    The penalty is on the variance of the log odds, and keeps separated classes finite.
    """

    def loss(log_odds: Floats) -> tuple[float, Floats]:
        value = np.logaddexp(0, log_odds).sum() - indicator @ log_odds
        return float(value), indicator - expit(log_odds)

    design = np.vstack([np.full(len(indicator), 3.0), basis * np.sqrt(len(indicator))])
    return fit_predictor(design, loss, penalty)
