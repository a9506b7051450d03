"""What to make of text: categories, or numbers and dates that a reader left unparsed."""

import datetime
import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .._forest.features import MAX_BINS
from .cells import Column, read_array

# Such as "1,5", "1 200", "$3.50", "12%" and "01/02/2024 10:30".
_LOOKS_NUMERIC = re.compile(
    r"[-+(<>$€£\s]*\d[\d\s.,']*(e[-+]?\d+)?[%)$€£\s]*"
    r"|(\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}|\d{4}[-/.]\d{1,2}[-/.]\d{1,2})([ T][\d:.]+( ?[AP]M)?)?",
    re.IGNORECASE,
)
_MOSTLY = 0.9
_FEW_LEVELS = 10


def _level_counts(column: Column) -> NDArray[np.intp]:
    """Count the rows of each level."""
    return np.bincount(column.values[~np.isnan(column.values)].astype(np.intp))


def _is_common(counts: NDArray[np.intp]) -> NDArray[np.bool_]:
    return np.asarray(counts >= np.clip(np.ceil(counts.sum() / 20), 2, 5))


def pool_rare_levels(column: Column) -> NDArray[np.float64]:
    """Renumber the levels, giving one number to all that are too rare to learn from."""
    counts = _level_counts(column)
    is_kept = _is_common(counts)
    is_kept[np.argsort(-counts, kind="stable")[MAX_BINS - 1 :]] = False
    return _replace_levels(column, np.where(is_kept, np.cumsum(is_kept) - 1, is_kept.sum()))


def _replace_levels(column: Column, numbers: NDArray[np.number]) -> NDArray[np.float64]:
    """Give each row the number of its level, and keep missing values missing."""
    return np.append(numbers, np.nan)[np.nan_to_num(column.values, nan=-1).astype(np.intp)]


def parse_text(column: Column, name: str) -> Column:
    """Read text as numbers or ISO dates if it plainly is, and refuse it if it nearly is.

    As categories, such values would all be rare, and the feature would be lost in silence.
    Whole numbers that repeat enough are left as categories, since they are often codes.
    """
    levels = column.levels
    if not levels or not all(isinstance(level, str) for level in levels):
        return column
    counts = _level_counts(column)
    is_varied = counts[_is_common(counts)].sum() < counts.sum() / 2
    if not is_varied and all(level.strip().isdigit() for level in levels):
        return column
    failures = []
    for parse in (float, datetime.datetime.fromisoformat):
        parsed = [_attempt(parse, level.strip()) for level in levels]
        failed = [
            level
            for level, value in zip(levels, parsed, strict=True)
            if value is None and level.strip()
        ]
        if not failed:
            numbers = read_array(np.array(parsed, dtype=object), name).values
            return Column(_replace_levels(column, numbers))
        failures.append(failed)
    n_numeric = sum(bool(_LOOKS_NUMERIC.fullmatch(level.strip())) for level in levels)
    if is_varied and len(levels) > _FEW_LEVELS and n_numeric >= _MOSTLY * len(levels):
        stray = min(failures, key=len)[0]
        raise ValueError(
            f"{name} looks like numbers or dates, but holds the text {stray!r}. "
            "Convert it to numbers or dates or, if these are labels, to a category."
        )
    return column


def _attempt(parse: Callable[[str], object], text: str) -> object:
    # float() would take the label "1_2" for twelve.
    try:
        return None if "_" in text else parse(text)
    except ValueError:
        return None
