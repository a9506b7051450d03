"""Finding rows that are copies of others, as oversampling and faulty joins leave them."""

import numpy as np
from numpy.typing import NDArray

from .._inference.shuffles import count_strays
from .blocks import Rows, read_some_columns
from .cells import as_floats
from .tables import Table, telling_columns
from .target import Target

Hashes = NDArray[np.uint64]

_FIRST_WIDTH, _WIDENING = 16, 8
_N_PARTS = 8
# Repeats must be this many times as common as chance would make them.
_MARGIN = 5
# Fewer copies than this share of their class cannot sway a test.
_MIN_SHARE = 0.02
# Fewer distinct rows are the settings of an experiment rather than a sample.
_MIN_DISTINCT = 20
_MAX_STRAY_SHARE = 0.05
_MAX_EXTRA_COMMONNESS = 0.5  # In standard deviations.
_MIN_LOG_ODDS = np.log(1000)


def find_originals(X: Table, rows: Rows, target: Target) -> NDArray[np.intp] | None:
    """For each of the rows, return the first that it repeats in X and y, or else itself.

    Return None if chance can explain the repeats. It can if X is coarse enough for rows to
    coincide, or if rows that share their X differ in y, as the replicates of an experiment do.
    """
    y = np.unique(target.values, return_inverse=True)[1]
    class_sizes = np.bincount(y)[y] if target.n_classes else np.full(len(y), len(y))
    width = _FIRST_WIDTH
    # A few columns tell the rows of most tables apart, and then the rest need not be read.
    while True:
        parts = _hash_parts(X, rows, telling_columns(X, width), len(y))
        hashes = parts.sum(axis=0)
        originals = _first_equal(hashes + _mix(y.astype(np.uint64)))
        is_repeat = originals != np.arange(len(y))
        if (1 / class_sizes[is_repeat]).sum() < _MIN_SHARE:
            return None
        if width >= X.shape[1]:
            break
        width *= _WIDENING
    distinct, sizes = np.unique(originals, return_counts=True)
    classes = y[distinct] if target.n_classes else np.zeros_like(distinct)
    are_copies = (
        len(distinct) >= _MIN_DISTINCT
        and _share_their_y(_first_equal(hashes), y)
        and is_repeat.sum() > _MARGIN * _chance_repeats(parts)
        and not _common_rows_repeat(parts[:, distinct], sizes - 1, classes)
    )
    return originals if are_copies else None


def _hash_parts(X: Table, rows: Rows, columns: NDArray[np.intp], n_rows: int) -> Hashes:
    """Deal the columns out into a few parts, and return (parts, rows) hashes of their values."""
    parts = np.zeros((min(_N_PARTS, len(columns)), n_rows), np.uint64)
    shared = np.zeros(len(parts), np.uint64)
    for block in read_some_columns(X, rows, columns, packed=True):
        values = as_floats(block.values).astype(np.float64, copy=False) + 0.0  # Makes -0 into 0.
        values[np.isnan(values)] = np.nan  # NaN has many bit patterns.
        salts = _mix(block.positions.astype(np.uint64) + np.uint64(1))
        hashes, part_of = (
            _mix(values.view(np.uint64) ^ salts[:, None]),
            block.positions % len(parts),
        )
        if block.packing is None:
            for part in np.unique(part_of):
                parts[part] += hashes[part_of == part].sum(axis=0)
        else:  # Every row gets the hash of the filling, and the stored values make up for it.
            np.add.at(shared, part_of, hashes[:, -1])
            cells = n_rows * part_of[:, None] + block.packing.rows
            np.add.at(parts.ravel(), cells.ravel(), (hashes - hashes[:, -1:]).ravel())
    return parts + shared[:, None]


def _mix(keys: Hashes) -> Hashes:
    """Scramble the bits, so that sums of different keys differ."""
    for factor in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        keys = (keys ^ (keys >> np.uint64(32))) * np.uint64(factor)
    return keys ^ (keys >> np.uint64(32))


def _first_equal(hashes: Hashes) -> NDArray[np.intp]:
    _, firsts, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    return firsts[inverse]


def _share_their_y(twins: NDArray[np.intp], y: NDArray[np.intp]) -> bool:
    """Tell whether rows of equal X nearly always have equal y, where chance would not give it."""
    chances = (np.bincount(y) / len(y))[y[twins[twins != np.arange(len(y))]]]
    has_few_strays = count_strays(y, twins) <= _MAX_STRAY_SHARE * (1 - chances).sum()
    return bool(has_few_strays and -np.log(chances).sum() > _MIN_LOG_ODDS)


def _chance_repeats(parts: Hashes) -> float:
    """Estimate how many rows would repeat by chance, from the distinct rows alone.

    Independent parts give one estimate. Columns that go together make repeats commoner, but also
    near misses, which differ in one part only. From those, each part gives another estimate.
    """
    n_rows = parts.shape[1]
    parts = parts[:, np.unique(parts.sum(axis=0), return_index=True)[1]]
    n_distinct, hashes = parts.shape[1], parts.sum(axis=0)
    agreements = np.array([_agreement(part) for part in parts])
    near_misses = np.array([_agreement(hashes - part) for part in parts]) - 1 / n_distinct
    varies = agreements < 1
    odds = agreements[varies] / (1 - agreements[varies])
    chance = np.max(near_misses[varies] * odds, initial=agreements.prod())
    return float(chance * n_rows**2 / 2)


def _common_rows_repeat(
    parts: Hashes, n_repeats: NDArray[np.intp], classes: NDArray[np.intp]
) -> bool:
    """Tell whether the distinct rows that repeat are those of common values, such as zeros.

    Chance favours those, whereas resampling picks any row of a class.
    """
    commonness = np.zeros(len(classes))
    for part in parts:
        _, inverse, counts = np.unique(part, return_inverse=True, return_counts=True)
        commonness += np.log(counts[inverse])
    commonness -= (np.bincount(classes, commonness) / np.bincount(classes))[classes]
    extra = np.average(commonness, weights=n_repeats)
    return bool(extra > _MAX_EXTRA_COMMONNESS * commonness.std() + 1e-9)


def _agreement(hashes: Hashes) -> float:
    """Return the chance that two rows, drawn with replacement, are equal."""
    return float(((np.unique(hashes, return_counts=True)[1] / len(hashes)) ** 2).sum())
