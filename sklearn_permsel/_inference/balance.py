"""Weights that keep the commonest class from outvoting all the others."""

import numpy as np
from numpy.typing import NDArray


def imbalance(classes: NDArray[np.intp]) -> float:
    """Return the size of the commonest class over that of the next."""
    second, first = np.sort(np.bincount(classes))[-2:]
    return float(first / second)


def balancing_weights(
    classes: NDArray[np.intp], weights: NDArray[np.float64] | None = None
) -> NDArray[np.float64]:
    """Scale down the rows of the heaviest class until it weighs as much as the next.

    Making all classes equal would hand a stray class of two rows a whole share of the result.
    """
    totals = np.bincount(classes, weights)
    factors = np.minimum(1, np.sort(totals)[-2] / totals)[classes]
    return factors if weights is None else factors * weights
