"""Interactions: each feature's best product with another."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._forest import BinnedFeatures
from .._inference.linear import dots, unit_length
from .._inference.sparse_lines import Margins, SparseLines
from .._inference.units import Units
from .._parallel import Runner
from .basis import Basis, Contrasts
from .responses import fixed_point, fixed_point_scale

Floats = NDArray[np.floating]

_MAX_WORK_FOR_ALL_PAIRS = 2**27  # Multiplications for one shuffle.
_MAX_PARTNERS = 16
_CELLS_PER_TASK, _FEATURES_PER_TASK = 2**22, 512
_PRODUCTS_PER_BATCH = 256


class Partners(NamedTuple):
    """The other factors of the products."""

    features: NDArray[np.intp]
    # Which are shuffled along with y. The others keep their ties to the tested features instead.
    follow_y: NDArray[np.bool_]


class _Batch(NamedTuple):
    """A few shuffles."""

    scores: Floats  # (shuffles, columns, units)
    permutations: NDArray[np.int32]


class _Factors(NamedTuple):
    """The partners, with their normal scores."""

    partners: Partners
    trends: Floats  # (partners, units)

    def shuffled(self, permutations: NDArray[np.int32]) -> Floats:
        """Return the trends that go with each shuffle of y, (shuffles, partners, units)."""
        follow_y = self.partners.follow_y
        trends = np.repeat(self.trends[None], len(permutations), axis=0)
        trends[:, follow_y] = self.trends[follow_y].take(permutations, axis=1).swapaxes(0, 1)
        return trends


class _Trends(NamedTuple):
    """The normal scores of tested features, and their squares: (units, features) in fixed point."""

    features: NDArray[np.intp]
    values: Any
    squares: Any
    lengths: Floats  # The factors that restore the squares.


@dataclass(frozen=True)
class _SparseColumns:
    """Stands in for a (units, features) array on the right of a product."""

    parts: list[Any]  # Sparse matrices of a few features each, whose results fit in the cache.
    margins: Margins

    def __rmatmul__(self, lines: Floats) -> Floats:
        columns = self.margins.appended_to(lines.T)
        return np.vstack([part @ columns for part in self.parts]).T

    __array_ufunc__ = None  # Makes NumPy leave the product to this class.


def choose_partners(
    features: BinnedFeatures, n_columns: int, found: NDArray[np.intp], all_pairs: bool = True
) -> NDArray[np.intp]:
    """Return all features if that is wanted and affordable, else the first of those `found`."""
    if all_pairs and features.bins.size * len(features.bins) * n_columns <= _MAX_WORK_FOR_ALL_PAIRS:
        return np.arange(len(features.bins))
    return found[:_MAX_PARTNERS]


def best_products(
    features: BinnedFeatures,
    tested: NDArray[np.intp],
    partners: Partners,
    scores: Floats,
    permutations: NDArray[np.int32],
    units: Units,
    runner: Runner,
) -> Floats:
    """Correlate shuffled scores with products of two features; return (tested, width)."""
    columns = np.ascontiguousarray(scores.transpose(2, 1, 0))
    n_products = len(columns) * len(partners.features) * min(columns.shape[1], 4)
    n_batches = min(len(columns), 1 + n_products // _PRODUCTS_PER_BATCH)
    batches = [*map(_Batch, *(np.array_split(each, n_batches) for each in (columns, permutations)))]
    trends = partner_trends(features, partners.features, units).astype(columns.dtype)
    others = _Factors(partners, trends)
    # Sparse trends are small and quick, so they are all made first, and share each product.
    # Freed of covariates, their squares are not sparse.
    if features.is_sparse and not len(units.covariates):
        shared = _sparse_trends(features.take(tested), tested, units), others, units
        return np.hstack(list(runner.map(_best_in_batch, shared, batches, prefer="threads")))
    size = int(np.clip(_CELLS_PER_TASK // features.bins.shape[1], 1, _FEATURES_PER_TASK))
    chunks = [tested[first : first + size] for first in range(0, len(tested), size)]
    found = runner.map(_best_in_chunk, (features, others, batches, units), chunks, prefer="threads")
    return np.vstack(list(found))


def partner_trends(
    features: BinnedFeatures, chosen: NDArray[np.intp], units: Units
) -> NDArray[np.float64]:
    """Return (chosen, units) normal scores. They stay whole, as a partner may be a covariate."""
    return unit_length(units.means(Basis(features.take(chosen)).normal_scores()))


def _sparse_trends(features: BinnedFeatures, positions: NDArray[np.intp], units: Units) -> _Trends:
    exact = (_exact_trends(features.take(chunk), units) for chunk in features.chunks(2048))
    values, squares, lengths = zip(
        *((fixed_point(each), *_squares(each)) for each in exact), strict=True
    )
    return _Trends(
        positions,
        _SparseColumns(list(values), units.margins),
        _SparseColumns(list(squares), units.margins.squared),
        np.concatenate(lengths),
    )


def _exact_trends(features: BinnedFeatures, units: Units) -> Any:
    return unit_length(Contrasts(features, units).normal_scores())


def _best_in_chunk(
    shared: tuple[BinnedFeatures, _Factors, list[_Batch], Units], chunk: NDArray[np.intp]
) -> Floats:
    features, others, batches, units = shared
    exact = _exact_trends(features.take(chunk).spread_out(), units)
    squares, lengths = _squares(exact)
    trends = _Trends(chunk, fixed_point(exact).T, squares.T, lengths)
    return np.hstack([_best_in_batch((trends, others, units), batch) for batch in batches])


def _best_in_batch(shared: tuple[_Trends, _Factors, Units], batch: _Batch) -> Floats:
    """Return half the largest chi-squared of feature x partner x response, (features, shuffles).

    A product varies more if its factors depend on each other or on y, even with no interaction,
    and shuffles break that dependence. So each sum is scaled by its own squares. Those of a rare
    feature can be tiny by chance, and count as no less than independence would make them.
    """
    trends, others, units = shared
    partners = others.partners.features
    total = np.zeros((len(batch.scores), len(partners), len(trends.features)), np.float32)
    for products in _products(batch.scores, others.shuffled(batch.permutations), units):
        squares, lengths = _squares(products)
        sums, variances = fixed_point(products) @ trends.values, squares @ trends.squares
        variances *= lengths[:, None]
        variances *= trends.lengths
        sums *= sums
        sums /= np.maximum(variances, 1 / units.count, out=variances)
        total += sums.reshape(total.shape)
    total *= trends.features != partners[:, None]
    return np.asarray(total.max(axis=1).T * np.float32(fixed_point_scale(units.count) ** -4 / 2))


def _products(scores: Floats, trends: Floats, units: Units) -> list[Floats]:
    """Multiply (shuffles, columns, units) by the partners; return orthonormal lines a column.

    A marker of one class makes all classes' products alike, and their sum would count one
    piece of noise several times.
    """
    done: list[Any] = []
    for lines in scores.transpose(1, 0, 2):
        rest = units.centred_in_blocks((lines[:, None] * trends).reshape(-1, units.count))
        for earlier in done:
            rest -= earlier * dots(earlier, rest)[:, None]
        done.append(unit_length(rest))
    return done


def _squares(lines: Any) -> tuple[Any, Floats]:
    """Return the squared lines in fixed point, and the factors that restore them."""
    squares = lines.squared() if isinstance(lines, SparseLines) else lines * lines
    lengths = np.sqrt(dots(squares, squares))
    rounded = fixed_point(unit_length(squares, 1e-20))
    return rounded, (lengths / fixed_point_scale(lines.shape[1])).astype(rounded.dtype)
