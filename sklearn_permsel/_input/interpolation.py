"""Finding rows that were made up between two others of their class, as SMOTE makes them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .blocks import Rows, read_some_columns
from .cells import as_floats
from .tables import Table, telling_columns

Floats = NDArray[np.float64]

_MAX_CLASSES, _MIN_CLASS_SIZE = 20, 10
_COLUMNS_READ, _COLUMNS_USED = 64, 32
_MIN_COLUMNS = 3  # Honest rows with only two columns that vary, such as two shares, line up.
_ROWS_FOR_RESOLUTION = 2000
_FINEST_STEP = 3e-6  # Covers float32, and files with six digits.
_MAX_RESOLUTION = 0.03  # In standard deviations.
_N_PROBES, _MIN_HITS = 32, 5
_MIN_LEG = 20  # In rounding errors.
_NEAR_MISS = 30  # In tolerances.
_MANY_DIMENSIONS = 5
_MAX_SHARE_ON_ONE_LINE = 1 / 4


class _Points(NamedTuple):
    values: Floats  # (rows, columns), standardised.
    error: float  # How far rounding may have moved a row.


def find_interpolated_class(X: Table, rows: Rows, y: NDArray[np.number]) -> int | None:
    """Return a row of a class in which many rows lie exactly between two others, if there is one.

    Another class of like size must be free of such rows. Oversampling leaves the largest class
    alone, whereas a grid or a trend lines up the rows of every class.
    """
    _, classes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    if len(sizes) > _MAX_CLASSES or (points := _read_points(X, rows)) is None:
        return None
    members = [
        np.flatnonzero(classes == label) for label in np.flatnonzero(sizes >= _MIN_CLASS_SIZE)
    ]
    counts = np.array([_count_between(points.values[part], points.error) for part in members])
    for part, (n_sure, _) in zip(members, counts, strict=True):
        is_control = np.array([2 * len(other) >= len(part) for other in members])
        if n_sure >= max(_MIN_HITS, _MIN_HITS * counts[is_control, 1].min()):
            return int(part[0])
    return None


def _read_points(X: Table, rows: Rows) -> _Points | None:
    """Read some of the columns whose values are the least rounded."""
    blocks = read_some_columns(X, rows, telling_columns(X, _COLUMNS_READ))
    numbers = [as_floats(block.values) for block in blocks if block.levels is None]
    if not numbers:
        return None
    values = np.concatenate(numbers, dtype=np.float64)
    values = values[np.isfinite(values).all(axis=1)]
    values /= np.maximum(np.abs(values).max(axis=1, keepdims=True), np.finfo(float).tiny)
    sample = np.sort(values[:, :: 1 + values.shape[1] // _ROWS_FOR_RESOLUTION], axis=1)
    is_varied = sample[:, 0] < sample[:, -1]
    values, sample = values[is_varied], sample[is_varied]
    deviations = sample.std(axis=1)
    resolutions = _rounding_steps(sample) / deviations
    used = np.argsort(resolutions, kind="stable")[:_COLUMNS_USED]
    used = used[resolutions[used] <= _MAX_RESOLUTION]
    if len(used) < _MIN_COLUMNS:
        return None
    used = used[resolutions[used] <= 100 * resolutions[used[_MIN_COLUMNS - 1]]]
    scaled = (values[used] - sample[used].mean(axis=1, keepdims=True)) / deviations[used, None]
    return _Points(scaled.T, float(np.linalg.norm(resolutions[used])))


def _rounding_steps(ordered: Floats) -> Floats:
    """Bound the step to which each sorted line, of values up to 1 in size, was rounded.

    The gaps between values are multiples of the step, and so are the far smaller ones between gaps.
    """
    gaps = np.diff(np.sort(np.diff(ordered, axis=1), axis=1), axis=1, prepend=0)
    return np.asarray(gaps.min(axis=1, where=gaps > _FINEST_STEP, initial=2))


def _count_between(points: Floats, error: float) -> tuple[int, int]:
    """Look from some rows to their nearest neighbour, and then for a row straight behind them.

    Return how many have such a row beyond any chance, and how many have one at all.
    """
    chosen = np.linspace(0, len(points) - 1, min(_N_PROBES, len(points))).astype(np.intp)
    probes, each = points[chosen], np.arange(len(chosen))
    squares = (points**2).sum(axis=1)
    distances = np.sqrt(np.maximum(squares[chosen, None] + squares - 2 * probes @ points.T, 0))
    # Over a short way, rounding blurs a direction and any smooth curve is straight.
    distances[distances < max(_MIN_LEG * error, 0.01 * np.sqrt(points.shape[1]))] = np.inf
    nearest = distances.argmin(axis=1)
    legs, leg_lengths = points[nearest] - probes, distances[each, nearest, None]
    directions = legs / leg_lengths
    cosines = (directions @ points.T - (directions * probes).sum(axis=1, keepdims=True)) / distances
    tolerances = error / leg_lengths + error / distances + np.finfo(np.float32).eps
    offsets = np.where(np.isfinite(distances), (1 - cosines**2) / tolerances**2, np.inf)
    is_on_line = offsets < 1
    has_row_behind = (is_on_line & (cosines < 0)).any(axis=1)
    has_row_behind &= (np.abs(legs) > error).sum(axis=1) >= _MIN_COLUMNS
    if not has_row_behind.any():
        return 0, 0

    # In flat data a row can line up by chance, but then others nearly do.
    has_near_miss = (~is_on_line & (offsets < _NEAR_MISS**2)).any(axis=1)
    is_sure = (
        has_row_behind
        & (~has_near_miss | (_count_dimensions(points) >= _MANY_DIMENSIONS))
        & (is_on_line.sum(axis=1) <= _MAX_SHARE_ON_ONE_LINE * len(points))
    )
    return int(is_sure.sum()), int(has_row_behind.sum())


def _count_dimensions(points: Floats) -> float:
    """Return the participation ratio: about how many directions share the variance."""
    covariances = np.cov(points.T)
    return float(np.trace(covariances) ** 2 / max((covariances**2).sum(), np.finfo(float).tiny))
