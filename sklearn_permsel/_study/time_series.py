"""Rows that are consecutive in time: telling them, and their recent past."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from .._inference.linear import unit_length
from .._inference.units import Units
from .._input.blocks import read_some_columns
from .._input.cells import Column, as_floats
from .._input.samples import Samples
from .._input.tables import Table, telling_columns
from .._input.target import Target
from .._warnings import warn

Floats = NDArray[np.float64]

ROW_ORDERS = ("auto", "time", "none")
_N_LAGS = 3
_MIN_STEPS, _N_FEATURES_READ = 20, 200
# Rank correlations with the row before. In real tables that are sorted by class or place, a
# quarter of the features reach at most 0.45.
_MIN_FOR_Y, _MIN_FOR_A_QUARTER, _MIN_MEDIAN_TO_WARN = 0.3, 0.6, 0.4
_SORTED_SHARE, _N_BANDS = 0.9, 10


class Series(NamedTuple):
    """Which row comes before which."""

    lags: NDArray[np.intp]  # (lags, rows). A series' first row stands in for those before it.
    steps: NDArray[np.intp]  # Each row's place in its series, from 0.

    @classmethod
    def within(cls, blocks: NDArray[np.intp]) -> "Series":
        """Make one series of each block."""
        order, sizes = np.argsort(blocks, kind="stable"), np.bincount(blocks)
        places = np.argsort(order)
        steps = places - (np.cumsum(sizes) - sizes)[blocks]
        lags = [order[places - np.minimum(lag + 1, steps)] for lag in range(_N_LAGS)]
        return cls(np.array(lags), steps)


def resolve_series(row_order: str, X: Table, samples: Samples, units: Units) -> Series | None:
    """Return the series, unless the rows are exchangeable or only whole groups are shuffled."""
    if row_order == "none" or units.are_groups:
        return None
    if row_order == "time":
        return Series.within(units.blocks)
    if samples.outcome.survival is not None:
        return None
    series = Series.within(units.blocks)
    return series if _looks_like_time(X, samples, units, series) else None


def past_of(samples: Samples, series: Series) -> list[Column]:
    """Return time and y's last values, as covariates."""
    survival, columns = samples.outcome.survival, [Column(series.steps.astype(float))]
    targets = samples.targets if survival is None else [Target(survival.residuals(), 0, "")]
    for target in targets:
        levels = list(range(target.n_classes)) or None
        columns += [Column(target.values[lag].astype(float), levels) for lag in series.lags]
    return columns


def _looks_like_time(X: Table, samples: Samples, units: Units, series: Series) -> bool:
    n_steps = np.count_nonzero(series.steps)
    if n_steps < _MIN_STEPS:
        return False
    ranks = rankdata([target.values for target in samples.targets], axis=1)
    persistence = _autocorrelations(units.centred(ranks), series)
    if persistence.max() < max(_MIN_FOR_Y, 3 / np.sqrt(n_steps)):
        return False
    features = units.centred(_read_ranks(X, samples))
    target = samples.targets[int(persistence.argmax())]
    if (bands := _sorting_bands(target, series)) is not None:
        # If rows are sorted by y, a feature follows its past only as far as it follows y.
        features = Units(units.of_row, bands, units.covariates).centred(features)
    found = _autocorrelations(features[features.any(axis=1)], series)
    quarter, median = np.quantile(found, [0.75, 0.5]) if len(found) else (0, 0)
    if median > _MIN_MEDIAN_TO_WARN and quarter <= _MIN_FOR_A_QUARTER:
        warn(
            "y and most features resemble the row before, which makes noise look significant. If "
            "the rows are consecutive in time, set row_order='time'. If they are repeated "
            "measures or batches, pass groups. If they are merely sorted, set row_order='none'."
        )
    return bool(quarter > _MIN_FOR_A_QUARTER)


def _read_ranks(X: Table, samples: Samples) -> Floats:
    """Return (features, rows) centred ranks of some columns of numbers. Missing ones are 0."""
    blocks = read_some_columns(X, samples.kept_rows, telling_columns(X, _N_FEATURES_READ))
    values = [as_floats(block.values) for block in blocks if block.levels is None]
    ranks = rankdata(
        np.vstack([np.zeros((1, len(samples.labels))), *values]), axis=1, nan_policy="omit"
    )
    middles = (np.isfinite(ranks).sum(axis=1, keepdims=True) + 1) / 2
    return np.asarray(np.nan_to_num(ranks - middles))


def _sorting_bands(target: Target, series: Series) -> NDArray[np.intp] | None:
    """Return y's classes, or bands of its values if they mostly run one way; else None."""
    if target.n_classes:
        return target.values.astype(np.intp)
    changes = target.values - target.values[series.lags[0]]
    if max(np.mean(changes >= 0), np.mean(changes <= 0)) < _SORTED_SHARE:
        return None
    bands = (rankdata(target.values) * _N_BANDS / (len(changes) + 1)).astype(np.intp)
    return np.unique(bands, return_inverse=True)[1]


def _autocorrelations(lines: Floats, series: Series) -> Floats:
    later = np.flatnonzero(series.steps)
    now, before = unit_length(lines[:, later]), unit_length(lines[:, series.lags[0, later]])
    return np.asarray(np.einsum("ij,ij->i", now, before))
