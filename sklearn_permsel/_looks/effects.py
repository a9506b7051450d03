"""The direction and size of each feature's plain association with y."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from .._forest import MISSING_BIN, BinnedFeatures, feature_chunks
from .._input.samples import Samples
from .basis import Basis, unit_length
from .units import Units

Floats = NDArray[np.float64]


def effect_columns(features: BinnedFeatures, samples: Samples) -> dict[str, NDArray[Any]]:
    """Return `effect` and, for classes, `effect_on`. Both are empty where there is no order."""
    target, units = samples.target, Units(samples.target.values, samples.groups, None)
    if not target.n_classes:
        return {"effect": _rank_correlations(features, rankdata(target.values)[None], units)[:, 0]}
    names = samples.labels[np.unique(target.values, return_index=True)[1]]
    classes = np.argsort(names)[int(len(names) == 2) :]
    indicators = (target.values == classes[:, None]).astype(float)
    effects = _rank_correlations(features, indicators, units)
    strongest = np.nan_to_num(np.abs(effects)).argmax(axis=1)
    effect = effects[np.arange(len(effects)), strongest]
    on = np.where(np.isnan(effect), None, names[classes].astype(object)[strongest])
    return {"effect": effect, "effect_on": on}


def _rank_correlations(features: BinnedFeatures, columns: Floats, units: Units) -> Floats:
    """Return (features, columns) correlations with the features' ranks, on the rows present."""

    def centred(values: Floats) -> Floats:
        if units.blocks.any():
            return units.centred(values)
        return np.asarray(values - values.mean(axis=1, keepdims=True))

    columns, n_rows = unit_length(centred(columns)), columns.shape[1]
    correlations = np.empty((len(features.bins), len(columns)))
    for chunk in feature_chunks(*features.bins.shape):
        positions = np.arange(len(features.bins))[chunk]
        ranks = features.bins[chunk].astype(float)  # Without ties, the bins are the ranks.
        is_tied = features.n_bins[chunk] < np.int64(n_rows)
        if is_tied.any():
            ranks[is_tied] = Basis(features.take(positions[is_tied])).ranks()
        correlations[chunk] = np.einsum("fr,cr->fc", unit_length(centred(ranks)), columns)
        gappy = positions[features.has_missing[chunk]]
        correlations[gappy] /= _lengths_where(features.bins[gappy] != MISSING_BIN, columns)
    correlations[features.is_category | (features.n_bins < 2)] = np.nan
    return correlations


def _lengths_where(is_present: NDArray[np.bool_], columns: Floats) -> Floats:
    """Return (features, columns): the length of each column, centred, on a feature's rows."""
    counts = np.maximum(is_present.sum(axis=1, keepdims=True), 1)
    squares = is_present @ (columns * columns).T - (is_present @ columns.T) ** 2 / counts
    return np.asarray(np.sqrt(np.where(squares > 1e-12, squares, np.nan)))
