"""From floats to bins: one for each distinct value, or 255 quantile bins."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._forest import MAX_BINS, MISSING_BIN

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]


class BinnedBlock(NamedTuple):
    """Some features, binned."""

    bins: NDArray[np.uint8]
    n_bins: NDArray[np.uint8]
    has_missing: Bools
    is_negated: Bools
    bin_values: Floats  # Feature after feature.


class _Sorted(NamedTuple):
    order: NDArray[np.intp]  # Places in the flattened block.
    values: Floats  # NaN comes last.
    are_distinct: bool  # Whether no line has a tie or a missing value.


def bin_block(values: NDArray[np.floating], n_omitted: int = 0) -> BinnedBlock:
    """Bin an array of shape (features, rows), overwriting it.

    Each feature has `n_omitted` more rows, which hold the same value as its last.
    """
    values = np.ascontiguousarray(values, np.float64)
    order, ordered, are_distinct = _sort(values)
    is_negated = np.zeros(len(values), np.bool_)
    if are_distinct and not n_omitted:
        lines = ordered[:1]  # All features are then cut at the same places.
    else:
        is_negated = _piles_up_at_minimum(ordered, values[:, -1:], n_omitted)
        if is_negated.any():
            np.negative(values, out=values, where=is_negated[:, None])
            order, ordered, _ = _sort(values)
        lines = ordered
    is_missing = np.isnan(lines)

    opens_bin = ~is_missing
    opens_bin[:, 1:] &= lines[:, 1:] != lines[:, :-1]
    coarse = np.flatnonzero(opens_bin.sum(axis=1) > MAX_BINS)
    if len(coarse):
        opens_bin[coarse] = _open_quantiles(
            lines[coarse], opens_bin[coarse], values[coarse, -1], n_omitted
        )

    ordered_bins = np.cumsum(opens_bin, axis=1, dtype=np.uint8)
    n_bins, has_missing = np.empty(len(values), np.uint8), np.empty(len(values), np.bool_)
    n_bins[:], has_missing[:] = ordered_bins[:, -1], is_missing[:, -1]
    ordered_bins -= 1
    ordered_bins[is_missing] = MISSING_BIN
    bins = np.empty(values.shape, np.uint8)
    bins.ravel()[order] = ordered_bins

    bin_values = _marked(ordered, opens_bin)
    if len(coarse):
        bin_values = bin_values / 2 + _marked(ordered, _closes(opens_bin, is_missing)) / 2
    return BinnedBlock(bins, n_bins, has_missing, is_negated, bin_values)


def _sort(values: Floats) -> _Sorted:
    """Sort integers that hold a value's leading bits and its place: far faster than `argsort`."""
    bits, place_mask = values.view(np.int64), 2 ** values.shape[1].bit_length() - 1
    order = bits >> 63
    order &= 2**63 - 1
    order ^= bits  # Negative floats now ascend too.
    order &= ~place_mask
    order |= np.arange(values.shape[1])
    order.sort(axis=1)
    order &= place_mask
    order += np.arange(0, values.size, values.shape[1])[:, None]
    ordered = values.take(order, mode="wrap")  # This mode is the fastest.
    rises = ordered.ravel()[1:] > ordered.ravel()[:-1]
    rises[values.shape[1] - 1 :: values.shape[1]] = True
    if rises.all() and not np.isnan(ordered[:, -1]).any():
        return _Sorted(order, ordered, True)
    # Values that differ in their last bits alone may be out of order, and so may a signed NaN.
    is_in_order = (ordered[:, 1:] >= ordered[:, :-1]) | np.isnan(ordered[:, 1:])
    lines = np.flatnonzero(~is_in_order.all(axis=1))
    order[lines] = np.argsort(values[lines], axis=1) + values.shape[1] * lines[:, None]
    ordered[lines] = values.take(order[lines])
    return _Sorted(order, ordered, False)


def _piles_up_at_minimum(ordered: Floats, omitted: Floats, n_omitted: int) -> Bools:
    """Tell which features to negate: the lane search skips the last bin."""
    at_lowest, at_highest = (
        (ordered == end).sum(axis=1) + n_omitted * (omitted == end)[:, 0]
        for end in (ordered[:, :1], np.fmax.reduce(ordered, axis=1, keepdims=True))
    )
    return np.asarray(at_lowest > 2 * at_highest)


def _marked(ordered: Floats, marks: Bools) -> Floats:
    """List the marked values. One line of marks may serve for all."""
    if marks.all():
        return ordered.ravel()
    return ordered.reshape(-1, marks.size).compress(marks.ravel(), axis=1).ravel()


def _closes(opens: Bools, is_missing: Bools) -> Bools:
    """Mark the last place of each run, given the first."""
    closes = ~is_missing
    closes[:, :-1] &= opens[:, 1:] | is_missing[:, 1:]
    return closes


def _open_quantiles(ordered: Floats, opens_run: Bools, omitted: Floats, n_omitted: int) -> Bools:
    """Merge runs of equal values by the quantile of their middle, so a long run stands alone."""
    width, is_missing = opens_run.shape[1], np.isnan(ordered)
    firsts, lasts = np.flatnonzero(opens_run), np.flatnonzero(_closes(opens_run, is_missing))
    features = np.repeat(np.arange(len(opens_run)), opens_run.sum(axis=1))
    n_present = width - is_missing.sum(axis=1)
    middles = (firsts + lasts + 1) / 2 - features * width
    if n_omitted:
        runs, common = ordered.take(firsts), omitted[features]
        middles += n_omitted * ((runs > common) + (runs == common) / 2)
        n_present += n_omitted * ~np.isnan(omitted)
    quantiles = (middles * (MAX_BINS / n_present)[features]).astype(np.intp) + features * MAX_BINS
    opens = np.zeros_like(opens_run)
    opens.ravel()[firsts] = np.diff(quantiles, prepend=-1) > 0
    return opens
