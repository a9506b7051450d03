"""Where importances come from: the built-in forest, or a user's estimator."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from .._inference.held_out import Fold, Rises
from .._parallel import Runner


class Model(Protocol):
    """A learner together with its data."""

    def importances(
        self, sources: NDArray[np.int32], rng: np.random.Generator, runner: Runner
    ) -> NDArray[np.float64]:
        """Fit `y[line]` for each line of `sources`; return (lines, features) importances."""
        ...

    def held_out_rises(
        self, folds: list[Fold], n_repeats: int, rng: np.random.Generator, runner: Runner
    ) -> Iterator[Rises]:
        """Fit each fold; yield its test rows' rises in loss when a feature is shuffled."""
        ...
