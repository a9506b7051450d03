"""Shuffles of the response that respect groups."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from .._warnings import warn

# Of the rows that do not have y's commonest value, the share that may stray from their group's.
_MAX_STRAY_SHARE = 0.1


def permute_within(
    blocks: NDArray[np.intp], count: int, rng: np.random.Generator
) -> NDArray[np.int32]:
    """Return (count, units) permutations that keep each unit in its block."""
    permutations = rng.permuted(np.tile(np.arange(len(blocks), dtype=np.int32), (count, 1)), axis=1)
    if blocks.any():
        labels = blocks.astype(np.min_scalar_type(blocks.max()))  # Small integers sort by radix.
        by_block = np.argsort(labels, kind="stable")
        grouped = np.argsort(labels[permutations], axis=1, kind="stable")
        permutations[:, by_block] = np.take_along_axis(permutations, grouped, axis=1)
    return permutations


def resample_within(
    blocks: NDArray[np.intp], count: int, rng: np.random.Generator
) -> NDArray[np.int32]:
    """Return (count, units) indices, each drawn with replacement from the unit's block."""
    by_block, sizes = np.argsort(blocks, kind="stable").astype(np.int32), np.bincount(blocks)
    starts = np.cumsum(sizes) - sizes
    return by_block[starts[blocks] + rng.integers(sizes[blocks], size=(count, len(blocks)))]


def rows_of_donors(groups: NDArray[np.intp], donors: NDArray[np.int32]) -> NDArray[np.int32]:
    """Give each group the rows of its donor, in their order, stretched or thinned to its size.

    `donors` is (shuffles, groups), and the result (shuffles, rows).
    """
    by_group, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    starts = np.cumsum(sizes) - sizes
    # How far through its group each row lies, between 0 and 1.
    depths = (np.argsort(by_group) - starts[groups] + 0.5) / sizes[groups]
    sources = np.empty((len(donors), len(groups)), np.int32)
    for line, donor_of_group in zip(sources, donors, strict=True):
        donor = donor_of_group[groups]
        line[:] = by_group[starts[donor] + (depths * sizes[donor]).astype(np.intp)]
    return sources


def moves_between_groups(y: NDArray[np.number], groups: NDArray[np.intp] | None) -> bool:
    """Tell whether y belongs to whole groups, such as subjects, rather than to their rows.

    It does if it is constant in each group, but for a few strays. They must be few beside the
    rows that give y its variation, or a rare outcome would pass. They must also be few beside the
    groups, or a handful of lopsided batches would.
    """
    if groups is None:
        return False
    n_groups = int(groups.max()) + 1
    return _is_nearly_constant_within(y, groups) and 2 * count_strays(y, groups) < n_groups


def _is_nearly_constant_within(y: NDArray[np.number], groups: NDArray[np.intp]) -> bool:
    n_uncommon = count_strays(y, np.zeros_like(groups))
    return count_strays(y, groups) <= round(_MAX_STRAY_SHARE * n_uncommon)


def count_strays(y: NDArray[np.number], groups: NDArray[np.intp]) -> int:
    """Count the rows whose y is not the commonest in their group."""
    cell_groups, cell_sizes = _cells(y, groups)
    largest = np.zeros(groups.max() + 1, np.intp)
    np.maximum.at(largest, cell_groups, cell_sizes)
    return len(y) - int(largest.sum())


def _cells(
    y: NDArray[np.number], groups: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the group and the size of each set of rows that share their group and their y."""
    codes = np.unique(y, return_inverse=True)[1]
    cells, sizes = np.unique(groups * len(y) + codes, return_counts=True)
    return cells // len(y), sizes


def is_constant_within(values: NDArray[np.number], groups: NDArray[np.integer]) -> bool:
    """Tell whether each of the groups 0, 1, 2, ... has a single value."""
    return bool((values == values[first_rows_of(groups)][groups]).all())


def first_rows_of(groups: NDArray[np.integer]) -> NDArray[np.intp]:
    """Return the first row of each of the groups 0, 1, 2, ..."""
    return np.unique(groups, return_index=True)[1]


def warn_if_rigid(y: NDArray[np.number], groups: NDArray[np.intp] | None, count: int) -> None:
    """Warn if the groups leave few labels free to move, or if the shuffles overlook strays."""
    if groups is None:
        return
    is_nearly_constant = False
    if moves_between_groups(y, groups):
        if n_strays := count_strays(y, groups):
            warn(
                f"y is constant within each group but for {n_strays} row(s), so the groups are "
                "taken for subjects, and y is shuffled between whole groups. Check those labels. "
                "If the groups are batches, their effect cannot be told from that of y."
            )
        y = y[first_rows_of(groups)]
        groups = np.zeros(len(y), np.intp)
    else:
        is_nearly_constant = _is_nearly_constant_within(y, groups)
    cell_groups, cell_sizes = _cells(y, groups)
    group_sizes = np.bincount(groups)
    log_arrangements = gammaln(group_sizes + 1).sum() - gammaln(cell_sizes + 1).sum()
    n_movable = group_sizes[np.bincount(cell_groups) > 1].sum()
    if log_arrangements < np.log(count) or n_movable < len(y) / 2 or is_nearly_constant:
        warn(
            "With these groups few labels can move in a shuffle, so the test has little power. "
            "y moves between groups only if it is all but constant in each, and otherwise within "
            "the groups in which it varies. To compare subjects, give each subject one label."
        )
