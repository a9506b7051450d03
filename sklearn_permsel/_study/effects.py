"""The direction and size of each feature's association with y, after the covariates."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._forest import MISSING_BIN, BinnedFeatures, feature_chunks
from .._inference.linear import unit_length
from .._inference.units import Units
from .._looks.basis import Basis
from .._looks.responses import ranks_of
from .study import Study

Floats = NDArray[np.float64]


def effect_columns(
    features: BinnedFeatures, directions: Floats, study: Study
) -> dict[str, NDArray[Any]]:
    """Return `effect` and, if y has classes or several columns, `effect_on`.

    Both are empty for a feature without an order.
    """
    units, responses = study.units, [each for each in study.responses if each.is_primary]
    columns = [
        each.columns if each.are_classes else ranks_of(units.centred(each.tamed))
        for each in responses
    ]
    effects = _rank_correlations(features, unit_length(units.centred(np.vstack(columns))), units)
    strongest = np.nan_to_num(np.abs(effects)).argmax(axis=1)
    effect = effects[np.arange(len(effects)), strongest] * directions
    names = [name for response in responses for name in response.names]
    if names == [None]:
        return {"effect": effect}
    choices = np.fromiter([*names, None], object)
    return {"effect": effect, "effect_on": choices[np.where(np.isnan(effect), -1, strongest)]}


def _rank_correlations(features: BinnedFeatures, columns: Floats, units: Units) -> Floats:
    """Return (features, columns) correlations with the features' ranks, where those are present."""
    n_features, n_rows = features.bins.shape
    correlations = np.empty((n_features, len(columns)))
    for chunk in feature_chunks(n_features, n_rows):
        positions = np.arange(n_features)[chunk]
        ranks = features.bins[chunk].astype(float)  # Without ties, the bins are the ranks.
        is_tied = features.n_bins[chunk] < np.int64(n_rows)
        if is_tied.any():
            ranks[is_tied] = Basis(features.take(positions[is_tied])).ranks()
        ranks = unit_length(units.centred(units.means(ranks)))
        correlations[chunk] = np.einsum("fu,cu->fc", ranks, columns)
        gappy = positions[features.has_missing[chunk]]
        is_present = units.means((features.bins[gappy] != MISSING_BIN) * 1.0) > 0
        correlations[gappy] /= _lengths_where(is_present, columns)
    correlations[features.n_bins < 2] = np.nan
    return correlations


def _lengths_where(is_present: NDArray[np.bool_], columns: Floats) -> Floats:
    """Return (features, columns): the length of each column, centred, on a feature's units."""
    counts = np.maximum(is_present.sum(axis=1, keepdims=True), 1)
    squares = is_present @ (columns * columns).T - (is_present @ columns.T) ** 2 / counts
    return np.asarray(np.sqrt(np.where(squares > 1e-12, squares, np.nan)))
