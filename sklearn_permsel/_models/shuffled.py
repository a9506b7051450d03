"""A model's importances for the real response and for shuffles of it."""

import numpy as np
from numpy.typing import NDArray

from .._inference.units import Units
from .._parallel import Runner
from . import Model


def real_and_shuffled(
    model: Model,
    units: Units,
    n_permutations: int,
    rng: np.random.Generator,
    runner: Runner,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return importances of shape (features,) and (features, n_permutations)."""
    shuffles = units.of_rows(units.draw_permutations(n_permutations + 1, rng))
    importances = real_first(model, shuffles, rng, runner)
    return importances[:, 0].copy(), importances[:, 1:]


def real_first(
    model: Model, shuffles: NDArray[np.int32], rng: np.random.Generator, runner: Runner
) -> NDArray[np.float64]:
    """Return (features, shuffles) importances, for shuffles whose first changes nothing."""
    # At a random place, nothing about how the work is laid out can single out the real y.
    place, sources = int(rng.integers(len(shuffles))), shuffles.copy()
    sources[[0, place]] = shuffles[[place, 0]]
    importances = model.importances(sources, rng, runner)
    importances[[0, place]] = importances[[place, 0]]
    return importances.T
