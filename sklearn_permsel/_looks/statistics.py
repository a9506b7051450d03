"""The cheap statistics: each is a matrix product over all shuffles at once."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._forest import BinnedFeatures
from .._inference.linear import Lines, orthonormal, unit_length
from .._inference.units import Units
from .._parallel import Runner
from .basis import Contrasts, Levels
from .combination import Look
from .responses import ShuffledResponse, fixed_point, fixed_point_scale
from .tails import chi_squared_deviance, explained_to_chi_squared

Floats = NDArray[np.floating]

# Each statistic's word in `pattern`.
PATTERNS = {
    "line": "trend",
    "ranks": "trend",
    "trend of a class": "trend",
    "bend": "curve",
    "curve": "curve",
    "spread": "spread",
    "missing": "missing",
    "ranges": "irregular",
    "window": "window",
    "levels": "levels",
    "one level": "levels",
}
_CELLS_PER_TASK, _SPARSE_CELLS_PER_TASK = 2**16, 2**18
_ROWS_PER_RANGE, _MIN_RANGES, _MAX_RANGES = 12, 4, 32
_WINDOW_WIDTHS = (1, 2, 3, 4, 6, 8, 12, 16)


class Statistic(NamedTuple):
    """One statistic for some features."""

    name: str
    values: Floats  # (features, 1 + shuffles), roughly -log p.
    applies: NDArray[np.bool_]


def cheap_looks(
    features: BinnedFeatures,
    response: ShuffledResponse,
    width: int,
    units: Units,
    priors: Mapping[str, float],
    runner: Runner,
) -> list[Look]:
    """Compute every statistic that has a prior and applies to any of the features.

    Trends and categories, which make most finds, take all shuffles; the rest `width - 1`.
    """
    n_features, chunks = len(features.bins), _chunks(features, response.scores.shape[1] * width)
    looks: dict[str, Look] = {}
    shared = features, response, response.narrowed(width), units, set(priors)
    results = runner.map(_statistics, shared, chunks, prefer="threads")
    for chunk, statistics in zip(chunks, results, strict=True):
        for name, values, applies in statistics:
            if name not in looks:
                blank = np.zeros((n_features, values.shape[1]), np.float32)
                nowhere = np.zeros(n_features, np.bool_)
                looks[name] = Look(
                    name, PATTERNS[name], priors[name] * response.prior, blank, nowhere
                )
            looks[name].values[chunk], looks[name].applies[chunk] = values, applies
    return list(looks.values())


def _chunks(features: BinnedFeatures, n_versions: int) -> list[NDArray[np.intp]]:
    """Share out the features among tasks."""
    n_features, n_rows = features.bins.shape
    if features.is_sparse:
        size = max(8, _SPARSE_CELLS_PER_TASK // n_versions)
        runs = [np.arange(run.start, run.stop) for run in features.chunks(size)]
    else:
        size = max(8, _CELLS_PER_TASK // max(n_versions, n_rows // 4))
        runs = [np.arange(n_features)]
    # Categories may have far more levels than numbers have ranges, so they go apart.
    kinds = [run[features.is_category[run] == kind] for kind in (False, True) for run in runs]
    return [kind[first : first + size] for kind in kinds for first in range(0, len(kind), size)]


def _statistics(
    shared: tuple[BinnedFeatures, ShuffledResponse, ShuffledResponse, Units, Collection[str]],
    chunk: NDArray[np.intp],
) -> list[Statistic]:
    features, response, narrow, units, names = shared
    basis = Contrasts(features.take(chunk), units)
    if basis.features.is_category.any():
        found = [*_level_statistics(basis, response, units)]
    else:
        found = [*_smooth_statistics(basis, response, narrow, units, names)]
        found += _level_statistics(basis, narrow, units) if "window" in names else []
    return [statistic for statistic in found if statistic.applies.any()]


def _smooth_statistics(
    basis: Contrasts,
    response: ShuffledResponse,
    narrow: ShuffledResponse,
    units: Units,
    names: Collection[str],
) -> Iterator[Statistic]:
    """Correlate the response with functions of each feature."""
    line, ranks = unit_length(basis.values()), unit_length(basis.ranks())
    yield _regression("line", [line], response.values, units)
    yield _regression("ranks", [ranks], response.ranks, units)
    if "bend" in names:
        bend = orthonormal([ranks, basis.bend()])[1]
        yield _regression("bend", [bend], narrow.values, units)
    if "curve" in names:
        yield from _normal_score_statistics(basis, response, narrow, units)
    if basis.features.has_missing.any():
        missing = unit_length(basis.missingness())
        yield _regression("missing", [missing], narrow.scores, units)


def _normal_score_statistics(
    basis: Contrasts, response: ShuffledResponse, narrow: ShuffledResponse, units: Units
) -> Iterator[Statistic]:
    trend, *curves = orthonormal([basis.normal_scores(), *basis.curves()])
    # Most curves are mostly quadratic.
    yield _regression("curve", curves, narrow.scores, units, weights=(1.5, 0.75, 0.75))
    if response.each_class is not None:
        best = _squared_correlations(trend, response.each_class).max(axis=1)
        chi_squared = explained_to_chi_squared(best, units.degrees_of_freedom)
        yield Statistic("trend of a class", chi_squared_deviance(chi_squared, 1), trend.any(axis=1))
    if narrow.spread is not None:
        yield _regression("spread", [trend, curves[0]], narrow.spread, units)


def _squared_correlations(function: Lines, columns: Floats) -> Floats:
    """Take (features, units) and (units, columns, width) to (features, columns, width)."""
    products = fixed_point(function) @ columns.reshape(len(columns), -1)
    products = products.astype(np.float32, copy=False)
    products *= fixed_point_scale(function.shape[1]) ** -2
    return np.asarray(np.square(products, out=products)).reshape(-1, *columns.shape[1:])


def _regression(
    name: str,
    functions: list[Lines],
    columns: Floats,
    units: Units,
    weights: tuple[float, ...] = (1, 1),
) -> Statistic:
    """Test how much of the columns the orthonormal functions of each feature explain."""
    explained = np.zeros((len(functions[0]), columns.shape[2]), np.float32)
    n_functions = np.zeros(len(explained))
    for function, weight in zip(functions, weights, strict=False):
        if function.any():
            explained += weight * _sum_columns(_squared_correlations(function, columns))
            n_functions += weight * function.any(axis=1)
    n_columns = columns.shape[1]
    most = max(weights) * min(len(functions), n_columns)
    chi_squared = explained_to_chi_squared(explained, units.degrees_of_freedom, most)
    deviance = chi_squared_deviance(chi_squared, n_functions * n_columns)
    return Statistic(name, deviance, (n_functions > 0) & columns[:, :, 0].any())


def _sum_columns(values: Floats) -> Floats:
    return values[..., 0, :] if values.shape[-2] == 1 else np.asarray(values.sum(axis=-2))


def _level_statistics(
    basis: Contrasts, response: ShuffledResponse, units: Units
) -> Iterator[Statistic]:
    """Compare the response's means in the levels of a category, or in ranges of a number."""
    are_categories = bool(basis.features.is_category.any())
    if not are_categories and basis.features.n_bins.max() <= 3:
        return  # Trend and curve say it all.
    n_ranges = int(np.clip(units.count // _ROWS_PER_RANGE, _MIN_RANGES, _MAX_RANGES))
    weights = np.ones(len(units.of_row)) if units.weights is None else units.weights
    sums, sizes = _level_sums(basis.levels(n_ranges, weights), response.scores, units)
    n_columns, n_levels = sums.shape[2], np.count_nonzero(sizes, axis=1)
    degrees = (n_levels - 1) * n_columns
    inverse_sizes = (sizes > 0) / np.maximum(sizes, np.finfo(np.float32).tiny)
    between = np.einsum("flcs,flcs,fl->fs", sums, sums, inverse_sizes.astype(np.float32))
    # Groups and weights change the variance of a sum, so the shuffles give the scale.
    variances = between[:, 1:].mean(axis=1) / np.maximum(degrees, 1)
    applies = (variances > 1e-3) & (n_levels > (1 if are_categories else 2))
    scale = np.where(applies, 1 / np.maximum(variances, 1e-3), 0).astype(np.float32)[:, None]
    names = ("levels", "one level") if are_categories else ("ranges", "window")
    widths = [w for w in _WINDOW_WIDTHS if w <= (1 if are_categories else n_ranges // 2)]
    best, chosen = np.zeros_like(between), slice(None) if applies.all() else applies
    best[chosen] = _best_window(sums[chosen], sizes[chosen], widths)
    rows = units.degrees_of_freedom
    for name, squares, count in zip(names, (between, best), (degrees, n_columns), strict=True):
        chi_squared = explained_to_chi_squared(squares * (scale / rows), rows, n_columns)
        yield Statistic(name, chi_squared_deviance(chi_squared, count), applies)


def _level_sums(
    levels: Levels, columns: Floats, units: Units
) -> tuple[Floats, NDArray[np.float64]]:
    """Return centred sums (features, levels, columns, width) and each level's share of weight."""
    indicators = levels.indicators @ units.membership if units.are_groups else levels.indicators
    sizes = levels.completed(indicators.sum(axis=1), units.margins.weights.sum())
    sizes /= sizes.sum(axis=1, keepdims=True)
    flat = columns.reshape(len(columns), -1)
    sums = levels.completed(indicators.astype(flat.dtype) @ flat[: units.count], total=flat[-1])
    sums = sums.astype(np.float32, copy=False).reshape(*sizes.shape, *columns.shape[1:])
    if units.weights is not None:
        sums -= sizes[:, :, None, None].astype(np.float32) * sums.sum(axis=1, keepdims=True)
    return sums, sizes


def _best_window(sums: Floats, sizes: NDArray[np.float64], widths: list[int]) -> Floats:
    """Return the largest squared sum over a run of levels, divided by its variance."""
    running, running_sizes = np.zeros_like(sums), np.cumsum(sizes, axis=1)
    for level in range(1, sums.shape[1]):  # np.cumsum is far slower along a middle axis.
        np.add(running[:, level - 1], sums[:, level], out=running[:, level])
    best = np.zeros((len(sums), sums.shape[-1]), np.float32)
    for width in widths:
        step = 1 + width // 6  # Wide windows that nearly coincide add nothing.
        starts, stops = slice(None, -width, step), slice(width, None, step)
        shares = running_sizes[:, stops] - running_sizes[:, starts]
        variances = shares * (1 - shares)
        totals = running[:, stops] - running[:, starts]
        squares = _sum_columns(np.square(totals, out=totals))
        squares *= ((variances > 1e-9) / np.maximum(variances, 1e-9)).astype(np.float32)[..., None]
        np.maximum(best, squares.max(axis=1, initial=0), out=best)
    return best
