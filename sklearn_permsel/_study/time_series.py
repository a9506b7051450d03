"""Rows that are consecutive in time: telling them, and their recent past."""

from dataclasses import replace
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
_N_LAGS, _ROWS_PER_LAG, _MIN_LENGTH = 3, 5, 4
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


def resolve_series(
    row_order: str, X: Table, covariates: list[Column], samples: Samples, units: Units
) -> Series | None:
    """Return the series, unless the rows are exchangeable or only whole groups are shuffled."""
    is_survival = samples.outcome.survival is not None
    if row_order == "none" or units.are_groups or (row_order == "auto" and is_survival):
        return None
    series = Series.within(units.blocks)
    if row_order == "auto":
        return series if _looks_like_time(X, covariates, samples, units, series) else None
    if series.steps.max() < _MIN_LENGTH - 1:
        raise ValueError(
            f"row_order='time' needs series of at least {_MIN_LENGTH} rows, within each of groups. "
            "For a few visits a subject, use row_order='none' and pass the visit in covariates."
        )
    return series


def past_of(samples: Samples, series: Series) -> list[Column]:
    """Return time and y's last values, as covariates. Many responses get fewer lags."""
    survival, columns = samples.outcome.survival, [Column(series.steps.astype(float))]
    targets = samples.targets if survival is None else [Target(survival.residuals(), 0, "")]
    width = sum(max(1, target.n_classes - 1) for target in targets)
    lags = series.lags[: max(1, samples.n_rows // (_ROWS_PER_LAG * width))]
    for target in targets:
        levels = list(range(target.n_classes)) or None
        columns += [Column(target.values[lag].astype(float), levels) for lag in lags]
    return columns


def _looks_like_time(
    X: Table, covariates: list[Column], samples: Samples, units: Units, series: Series
) -> bool:
    n_steps = np.count_nonzero(series.steps)
    if n_steps < _MIN_STEPS:
        return False
    ranks = rankdata([target.values for target in samples.targets], axis=1)
    persistence = _autocorrelations(units.centred(ranks), series)
    if persistence.max() < max(_MIN_FOR_Y, 3 / np.sqrt(n_steps)):
        return False
    values = _read_numbers(X, samples)
    features = units.centred(_centred_ranks(values))

    def quartiles_within(bands: NDArray[np.intp] | None) -> Floats:
        lines = features if bands is None else replace(units, blocks=bands).centred(features)
        found = _autocorrelations(lines[lines.any(axis=1)], series)
        return np.quantile(found, [0.75, 0.5]) if len(found) else np.zeros(2)

    # If rows are sorted by a column, a feature follows its past only as far as it follows that.
    target = samples.targets[int(persistence.argmax())]
    classes = target.values.astype(np.intp) if target.n_classes else None
    quarter, median = quartiles_within(
        _sorting_bands(target.values, series) if classes is None else classes
    )
    is_time = quarter > _MIN_FOR_A_QUARTER
    if is_time:
        others = [*values, *(each.values for each in covariates if each.levels is None)]
        keys = (_sorting_bands(each, series, 1) for each in others if _may_be_a_key(each, series))
        key = next((bands for bands in keys if bands is not None), None)
        if key is None or quartiles_within(key)[0] > _MIN_FOR_A_QUARTER:
            return True
    if is_time or median > _MIN_MEDIAN_TO_WARN:
        warn(
            "y and many features resemble the row before, which can make noise look significant. "
            "If the rows are consecutive in time, set row_order='time'. If they are repeated "
            "measures or batches, pass groups. If they are merely sorted, set row_order='none'."
        )
    return False


def _read_numbers(X: Table, samples: Samples) -> Floats:
    """Return some columns of numbers, as (features, rows)."""
    blocks = read_some_columns(X, samples.kept_rows, telling_columns(X, _N_FEATURES_READ))
    values = [as_floats(block.values) for block in blocks if block.levels is None]
    return np.vstack([np.zeros((1, samples.n_rows)), *values])


def _centred_ranks(values: Floats) -> Floats:
    """Rank each line. A missing value gets 0, the mean."""
    ranks = rankdata(values, axis=1, nan_policy="omit")
    middles = (np.isfinite(ranks).sum(axis=1, keepdims=True) + 1) / 2
    return np.asarray(np.nan_to_num(ranks - middles))


def _may_be_a_key(values: NDArray[np.floating], series: Series) -> bool:
    """Tell a measurement from a clock, whose steps are mostly the same and not zero."""
    changes = (values - values[series.lags[0]])[series.steps > 0]
    if np.isnan(changes).any() or not changes.any():
        return False
    usual = np.median(changes)
    return bool(usual == 0 or np.isclose(changes, usual, rtol=0.15, atol=0).mean() < 1 / 2)


def _sorting_bands(
    values: NDArray[np.number], series: Series, share: float = _SORTED_SHARE
) -> NDArray[np.intp] | None:
    """Return the deciles of the values, if this share of their steps runs one way."""
    changes = values - values[series.lags[0]]
    if max(np.mean(changes >= 0), np.mean(changes <= 0)) < share:
        return None
    bands = (rankdata(values) * _N_BANDS / (len(changes) + 1)).astype(np.intp)
    return np.unique(bands, return_inverse=True)[1]


def _autocorrelations(lines: Floats, series: Series) -> Floats:
    later = np.flatnonzero(series.steps)
    now, before = unit_length(lines[:, later]), unit_length(lines[:, series.lags[0, later]])
    return np.asarray(np.einsum("ij,ij->i", now, before))
