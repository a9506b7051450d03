"""From floats to bins: one for each distinct value, or 255 quantile bins."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._forest import MAX_BINS, MISSING_BIN


class BinnedBlock(NamedTuple):
    """Some features, binned."""

    bins: NDArray[np.uint8]
    n_bins: NDArray[np.uint8]
    has_missing: NDArray[np.bool_]
    is_negated: NDArray[np.bool_]
    bin_values: NDArray[np.float64]  # Feature after feature.


def bin_block(values: NDArray[np.floating]) -> BinnedBlock:
    """Bin an array of shape (features, rows), overwriting it."""
    is_negated = _piles_up_at_minimum(values)
    np.negative(values, out=values, where=is_negated[:, None])
    order = np.argsort(values, axis=1)
    order += np.arange(0, values.size, values.shape[1])[:, None]
    ordered = values.ravel()[order]
    is_missing = np.isnan(ordered)

    opens_bin = ~is_missing
    opens_bin[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
    is_coarse = opens_bin.sum(axis=1) > MAX_BINS
    if is_coarse.any():
        opens_bin[is_coarse] = _open_quantiles(opens_bin[is_coarse], is_missing[is_coarse])

    ordered_bins = np.cumsum(opens_bin, axis=1, dtype=np.uint8)
    n_bins = ordered_bins[:, -1].copy()
    ordered_bins -= 1
    ordered_bins[is_missing] = MISSING_BIN
    bins = np.empty(values.shape, np.uint8)
    bins.ravel()[order] = ordered_bins

    bin_values = ordered[opens_bin].astype(np.float64)
    if is_coarse.any():
        bin_values = bin_values / 2 + ordered[_closes(opens_bin, is_missing)].astype(np.float64) / 2
    return BinnedBlock(bins, n_bins, is_missing[:, -1].copy(), is_negated, bin_values)


def _piles_up_at_minimum(values: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Tell which features to negate: the lane search skips the last bin."""
    at_lowest = (values == np.fmin.reduce(values, axis=1, keepdims=True)).sum(axis=1)
    at_highest = (values == np.fmax.reduce(values, axis=1, keepdims=True)).sum(axis=1)
    return np.asarray(at_lowest > 2 * at_highest)


def _closes(opens: NDArray[np.bool_], is_missing: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Mark the last place of each run, given the first."""
    closes = ~is_missing
    closes[:, :-1] &= opens[:, 1:] | is_missing[:, 1:]
    return closes


def _open_quantiles(
    opens_run: NDArray[np.bool_], is_missing: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Merge runs of equal values by the quantile of their middle, so a long run stands alone."""
    n_rows = opens_run.shape[1]
    firsts, lasts = np.flatnonzero(opens_run), np.flatnonzero(_closes(opens_run, is_missing))
    features = np.repeat(np.arange(len(opens_run)), opens_run.sum(axis=1))
    n_present = n_rows - is_missing.sum(axis=1)
    middles = (firsts + lasts + 1) / 2 - features * n_rows
    quantiles = (middles * (MAX_BINS / n_present)[features]).astype(np.intp) + features * MAX_BINS
    opens = np.zeros_like(opens_run)
    opens.ravel()[firsts] = np.diff(quantiles, prepend=-1) > 0
    return opens
