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
    shuffles = draw_shuffles(y, groups, n_permutations + 1, rng)
    importances = real_first(model, shuffles, rng, runner)
    return importances[:, 0].copy(), importances[:, 1:]


def real_first(
    model: Model, shuffles: NDArray[np.int32], rng: np.random.Generator, runner: Runner
) -> NDArray[np.float64]:
    """Return (features, shuffles) importances, with the real y in place of the first shuffle."""
    # At a random place, nothing about how the work is laid out can single out the real y.
    place, sources = int(rng.integers(len(shuffles))), shuffles.copy()
    sources[0], sources[place] = shuffles[place], np.arange(shuffles.shape[1])
    importances = model.importances(sources, rng, runner)
    importances[[0, place]] = importances[[place, 0]]
    return importances.T
