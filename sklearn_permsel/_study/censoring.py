"""Censoring that depends on features: it changes the spread of the scores, but not their mean."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import chi2, false_discovery_control

from .._forest import BinnedFeatures
from .._inference.linear import unit_length
from .._inference.survival import Survival
from .._inference.units import Units
from .._looks.basis import Contrasts
from .._looks.residuals import additive_models

Floats = NDArray[np.float64]

_FDR, _MAX_FEATURES = 0.05, 200
_N_RANGES = 4


def predict_censoring(features: BinnedFeatures, survival: Survival, units: Units) -> Floats | None:
    """Return each unit's predicted risk of censoring, or None if no feature tells it."""
    scores = units.means(Survival(survival.times, ~survival.events).residuals()[None])
    centred = units.centred(scores)
    pvalues = _screen(features, unit_length(centred)[0], units)
    n_found = np.count_nonzero(false_discovery_control(pvalues) <= _FDR)
    if not n_found:
        return None
    found = np.argsort(pvalues, kind="stable")[: min(n_found, _MAX_FEATURES)]
    errors = [model.residuals(centred[0]) for model in additive_models(features.take(found), units)]
    return np.asarray(scores[0] - min(errors, key=lambda line: line @ line))


def _screen(features: BinnedFeatures, response: Floats, units: Units) -> Floats:
    """Test a centred response of length 1 against the quartiles or levels of each feature."""
    # Each unit counts once, however many rows it has.
    shares = 1 / np.bincount(units.of_row)[units.of_row]
    terms, pvalues = response[units.of_row], []
    for chunk in features.chunks():
        levels = Contrasts(features.take(chunk), units).levels(_N_RANGES, shares)
        sums = levels.completed(levels.indicators @ terms, response.sum())
        sizes = levels.completed(levels.indicators.sum(axis=1), units.count)
        explained = (sums**2 / np.maximum(sizes, 1e-300)).sum(axis=1)
        degrees = np.maximum(np.count_nonzero(sizes, axis=1) - 1, 1)
        pvalues.append(chi2.sf(explained * units.degrees_of_freedom, degrees))
    return np.concatenate(pvalues)
