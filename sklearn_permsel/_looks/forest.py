"""The forest as a look, and as a model of what was found."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .._inference.permutation import leave_one_out_scores, standard_scores
from .._inference.units import Units
from .._models.forest import ForestModel
from .._parallel import Runner
from .._parameters import resolve_mtry
from .combination import Look

Floats = NDArray[np.float64]

# Far out, the tail of a standardised importance falls at least as fast as this power of it.
_TAIL_POWER = 3
_MAX_MODEL_TREES = 100


def forest_look(importances: Floats, prior: float, applies: NDArray[np.bool_]) -> Look:
    """Make a look of (features, 1 + shuffles) importances."""
    real, null = importances[:, 0], importances[:, 1:]
    scores = np.column_stack([standard_scores(real, null), leave_one_out_scores(null)])
    values = (_TAIL_POWER * np.arcsinh(scores)).astype(np.float32)
    return Look("forest", "forest", prior, values, applies)


def out_of_bag_errors(
    forest: ForestModel, y: Floats, units: Units, rng: np.random.Generator, runner: Runner
) -> Floats:
    """Return what a small forest of deep trees leaves of a centred y, one value a unit."""
    n_features, n_rows = forest.features.bins.shape
    if units.are_groups:  # A row's own group would be in the bag, and give its y away.
        return y
    model = replace(
        forest.with_numbers(y, units.weights),
        n_trees=min(forest.n_trees, _MAX_MODEL_TREES),
        mtry=resolve_mtry(1 / 3, n_features),
        min_node_size=max(5, n_rows // 100),
    )
    return np.asarray(y - np.nan_to_num(model.out_of_bag_predictions(rng, runner)[:, 0]))
