"""Shuffles of the response that respect groups."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln


def draw_shuffles(
    y: NDArray[np.number], groups: NDArray[np.intp] | None, count: int, rng: np.random.Generator
) -> NDArray[np.int32]:
    """Return (count, rows) indices: in each shuffle, the row from which a row takes its y."""
    rows = np.arange(len(y), dtype=np.int32)
    if groups is None:
        return rng.permuted(np.tile(rows, (count, 1)), axis=1)
    if is_constant_within(y, groups):
        leaders = _leaders(groups).astype(np.int32)
        return rng.permuted(np.tile(leaders, (count, 1)), axis=1).take(groups, axis=1)
    by_group = np.argsort(groups, kind="stable")
    sources = np.empty((count, len(y)), np.int32)
    for line in sources:
        shuffled = rng.permutation(rows)
        line[by_group] = shuffled[np.argsort(groups[shuffled], kind="stable")]
    return sources


def is_constant_within(values: NDArray[np.number], groups: NDArray[np.integer]) -> bool:
    """Tell whether each of the groups 0, 1, 2, ... has a single value."""
    return bool((values == values[_leaders(groups)][groups]).all())


def _leaders(groups: NDArray[np.integer]) -> NDArray[np.intp]:
    return np.unique(groups, return_index=True)[1]


def warn_if_rigid(y: NDArray[np.number], groups: NDArray[np.intp] | None, count: int) -> None:
    """Warn if the groups leave few labels free to move."""
    if groups is None:
        return
    if is_constant_within(y, groups):
        y = y[_leaders(groups)]
        groups = np.zeros(len(y), np.intp)
    cells, cell_sizes = np.unique(np.column_stack([groups, y]), axis=0, return_counts=True)
    group_sizes = np.bincount(groups)
    log_arrangements = gammaln(group_sizes + 1).sum() - gammaln(cell_sizes + 1).sum()
    n_movable = group_sizes[np.bincount(cells[:, 0].astype(np.intp)) > 1].sum()
    if log_arrangements < np.log(count) or n_movable < len(y) / 2:
        warnings.warn(
            "With these groups few labels can move in a shuffle, so the test has little power. "
            "y moves between groups only if it is constant in every group, and otherwise "
            "within the groups in which it varies.",
            stacklevel=2,
        )
