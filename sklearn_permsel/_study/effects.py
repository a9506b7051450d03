"""The direction and size of each feature's association with y, after the covariates."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._forest import MISSING_BIN, BinnedFeatures, SparseBins
from .._inference.linear import unit_length
from .._inference.units import Units
from .._looks.basis import Basis, Contrasts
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
    correlations, units = np.empty((len(features.bins), len(columns))), replace(units, weights=None)
    with_margins = units.margins.appended_to(columns.T) if features.is_sparse else None
    for chunk in features.chunks():
        part = features.take(chunk)
        if with_margins is None:
            correlations[chunk] = np.einsum("fu,cu->fc", _unit_ranks(part, units), columns)
        else:
            ranks = unit_length(Contrasts(part, units).ranks())
            correlations[chunk] = ranks.layout.matrix(ranks.values) @ with_margins
        if len(gappy := np.flatnonzero(part.has_missing)):
            correlations[chunk][gappy] /= _lengths_where_present(part.bins[gappy], columns, units)
    correlations[features.n_bins < 2] = np.nan
    return correlations


def _unit_ranks(features: BinnedFeatures, units: Units) -> Floats:
    """Return (features, units) ranks, centred and of length 1."""
    tied = np.flatnonzero(features.n_bins < np.int64(features.bins.shape[1]))
    if len(tied) == len(features.bins):
        ranks = Basis(features).ranks()
    else:
        ranks = np.array(features.bins, float)  # Without ties, the bins are the ranks.
        if len(tied):
            ranks[tied] = Basis(features.take(tied)).ranks()
    return unit_length(units.centred(units.means(ranks)))


def _lengths_where_present(
    bins: NDArray[np.uint8] | SparseBins, columns: Floats, units: Units
) -> Floats:
    """Return (features, columns): the length of each column, centred, on a feature's units."""
    counts, sums, squares = _sums_where_present(
        bins, [np.ones_like(columns[:1]), columns, columns * columns], units
    )
    squares -= sums**2 / np.maximum(counts, 1)
    return np.asarray(np.sqrt(np.where(squares > 1e-12, squares, np.nan)))


def _sums_where_present(
    bins: NDArray[np.uint8] | SparseBins, terms: list[Floats], units: Units
) -> list[Floats]:
    """Add up each (columns, units) array over the units in which a feature has any value."""
    if not isinstance(bins, SparseBins):
        is_present = units.means((bins != MISSING_BIN) * 1.0) > 0
        return [is_present @ each.T for each in terms]
    # List the rows with a value if most are missing, and else those without.
    is_mostly_missing = bins.default_bins == MISSING_BIN
    is_listed = is_mostly_missing[bins.features] | (bins.bins == MISSING_BIN)
    listed = sparse.csr_array((is_listed * 1.0, bins.rows, bins.starts), shape=bins.shape)
    shares = listed @ units.membership
    touched, covered = (shares > 0) * 1.0, (shares > 1 - 1e-9) * 1.0
    return [
        np.where(is_mostly_missing[:, None], touched @ each.T, each.sum(axis=1) - covered @ each.T)
        for each in terms
    ]
