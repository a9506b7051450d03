"""The levels of a category: which are too rare to learn from, and which look like slips."""

import numpy as np
from numpy.typing import NDArray

from .._forest import MAX_BINS
from .cells import Column


def replace_levels(column: Column, numbers: NDArray[np.number]) -> NDArray[np.float64]:
    """Give each row the number of its level, and keep missing values missing."""
    return np.append(numbers, np.nan)[np.nan_to_num(column.values, nan=-1).astype(np.intp)]


def without_blanks(column: Column) -> Column:
    """Make empty text a missing value, as it is to a CSV reader."""
    if column.levels is None or "" not in column.levels:
        return column
    is_kept = np.array([level != "" for level in column.levels])
    values = replace_levels(column, np.where(is_kept, np.cumsum(is_kept) - 1, np.nan))
    return Column(values, [level for level in column.levels if level != ""])


def _level_counts(column: Column) -> NDArray[np.intp]:
    return np.bincount(column.values[~np.isnan(column.values)].astype(np.intp))


def _is_common(counts: NDArray[np.intp]) -> NDArray[np.bool_]:
    return np.asarray(counts >= np.clip(np.ceil(counts.sum() / 20), 2, 5))


def _is_kept(counts: NDArray[np.intp]) -> NDArray[np.bool_]:
    is_kept = _is_common(counts)
    is_kept[np.argsort(-counts, kind="stable")[MAX_BINS - 1 :]] = False
    return is_kept


def levels_repeat(column: Column) -> bool:
    """Tell whether at least half of the rows share their level with several others."""
    counts = _level_counts(column)
    return bool(counts[_is_common(counts)].sum() >= counts.sum() / 2)


def pool_rare_levels(column: Column) -> NDArray[np.float64]:
    """Renumber the levels, giving one number to all that are too rare to learn from."""
    is_kept = _is_kept(_level_counts(column))
    return replace_levels(column, np.where(is_kept, np.cumsum(is_kept) - 1, is_kept.sum()))


def is_lost_in_pooling(column: Column) -> bool:
    """Tell whether pooling leaves most of the rows with one and the same level."""
    counts = _level_counts(column)
    pooled = counts[~_is_kept(counts)]
    return len(pooled) > 1 and bool(pooled.sum() > counts.sum() / 2)


def case_variants(column: Column) -> list[str]:
    """Return the first labels that differ only in case, if there are any."""
    by_spelling: dict[str, list[str]] = {}
    for level in column.levels or []:
        if isinstance(level, str):
            by_spelling.setdefault(level.casefold(), []).append(level)
    return next((variants for variants in by_spelling.values() if len(variants) > 1), [])
