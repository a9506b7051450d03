"""A model's importances for the real response and for shuffles of it."""

import numpy as np
from numpy.typing import NDArray

from .._inference.shuffles import draw_shuffles
from .._parallel import Runner
from . import Model


def real_and_shuffled(
    model: Model,
    y: NDArray[np.number],
    groups: NDArray[np.intp] | None,
    n_permutations: int,
    rng: np.random.Generator,
    runner: Runner,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return importances of shape (features,) and (features, n_permutations)."""
    sources = draw_shuffles(y, groups, n_permutations + 1, rng)
    # At a random place, nothing about how the work is laid out can single out the real y.
    place = rng.integers(n_permutations + 1)
    sources[place] = np.arange(len(y))
    importances = model.importances(sources, rng, runner)
    real = importances[place].copy()
    importances[place] = importances[-1]
    return real, importances[:-1].T
