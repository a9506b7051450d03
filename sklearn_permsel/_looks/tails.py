"""From a statistic to its log evidence, -log p."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating]

_LAST_KNOT = 16  # The tail beyond this many null values is extrapolated.
_BULK = 1 / 16  # Below this tail, evidence is slight, and one straight line serves.
_SAMPLE_SIZE = 2**14


def explained_to_chi_squared(explained: Floats, n_rows: int, most: float = 1) -> Floats:
    """Turn a share of variance, out of `most`, into a likelihood-ratio statistic."""
    left = np.maximum(1 - explained * np.float32(1 / most), np.float32(1e-6))
    return np.asarray(np.log(left, out=left) * np.float32(-n_rows * most))


def chi_squared_deviance(chi_squared: Floats, degrees: ArrayLike) -> Floats:
    """Return the exponent of Chernoff's bound, which compares across degrees of freedom.

    It is continued below the mean with its sign turned, so that the order is kept.
    """
    count = np.maximum(np.asarray(degrees, np.float32), 0.5).reshape(-1, 1)
    excess = np.maximum(chi_squared / count, np.float32(0.1))
    logs = np.log(excess)
    excess -= 1
    excess -= logs
    excess *= count / 2
    return np.asarray(np.copysign(excess, logs, out=excess))


def calibrate_by_stratum(
    values: Floats, applies: NDArray[np.bool_], strata: NDArray[np.intp]
) -> None:
    """Calibrate in place, pooling only like features. Where it does not apply, evidence is nil."""
    values[~applies] = 0
    for stratum in np.unique(strata[applies]):
        members = applies & (strata == stratum)
        chosen = slice(None) if members.all() else members  # A slice makes no copy.
        values[chosen] = calibrate(np.ascontiguousarray(values[chosen]))


def calibrate(values: Floats) -> Floats:
    """Replace (features, 1 + shuffles) statistics by -log of their tail among all the shuffles.

    The statistics should be roughly -log p already. That sets the slope beyond the shuffles,
    unless their own tail is plainly heavier. The map rises, and treats every column alike.
    """
    null = values[:, 1:]
    sample = np.sort(null[:, : max(1, _SAMPLE_SIZE // len(null))], axis=None)
    low, start = sample[len(sample) // 2], sample[int(len(sample) * (1 - _BULK))]
    places = np.flatnonzero(values >= start)
    high = values.ravel()[places]
    tail = np.sort(high[places % values.shape[1] > 0])
    counts = np.geomspace(len(tail), min(_LAST_KNOT, len(tail)), 24).astype(np.intp)
    knots = np.unique(tail[-counts])
    levels = np.log(null.size / (len(tail) - np.searchsorted(tail, knots)))
    scale = max(1.0, float(tail[-counts[-1] :].mean() - knots[-1]) / 1.5)
    slope = max(levels[0] - np.log(2), 0) / max(start - low, 1e-3)
    result = (values - start) * np.float32(slope)
    result += np.float32(levels[0])
    beyond = np.maximum(high - knots[-1], 0) / scale
    result.ravel()[places] = np.interp(high, knots, levels) + beyond
    return np.asarray(np.maximum(result, 0, out=result))
