"""Interactions: each feature's best product with another."""

import numpy as np
from numpy.typing import NDArray

from .._forest import BinnedFeatures
from .._inference.linear import unit_length
from .._inference.units import Units
from .._parallel import Runner
from .basis import Basis
from .responses import fixed_point, fixed_point_scale

Floats = NDArray[np.floating]

_MAX_WORK_FOR_ALL_PAIRS = 2**27  # Multiplications for one shuffle.
_MAX_PARTNERS = 16
_CELLS_PER_TASK, _FEATURES_PER_TASK = 2**22, 512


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
    partners: NDArray[np.intp],
    scores: Floats,
    units: Units,
    runner: Runner,
) -> Floats:
    """Correlate shuffled scores with products of two features; return (tested, width)."""
    columns = np.ascontiguousarray(scores.transpose(2, 1, 0))
    shared = features, partners, partner_trends(features, partners, units), columns, units
    size = int(np.clip(_CELLS_PER_TASK // features.bins.shape[1], 1, _FEATURES_PER_TASK))
    chunks = [tested[first : first + size] for first in range(0, len(tested), size)]
    return np.vstack(list(runner.map(_best_in_chunk, shared, chunks, prefer="threads")))


def partner_trends(
    features: BinnedFeatures, chosen: NDArray[np.intp], units: Units
) -> NDArray[np.float64]:
    """Return (chosen, units) normal scores. They stay whole, as a partner may be a covariate."""
    return unit_length(units.means(Basis(features.take(chosen)).normal_scores()))


def _best_in_chunk(
    shared: tuple[BinnedFeatures, NDArray[np.intp], Floats, Floats, Units], chunk: NDArray[np.intp]
) -> Floats:
    """Return half the largest chi-squared of feature x partner x response, (features, width).

    A product varies more if its factors depend on each other or on y, even with no interaction,
    and shuffles break that dependence. So each sum is scaled by its own squares. Those of a rare
    feature can be tiny by chance, and count as no less than independence would make them.
    """
    features, partners, whole, columns, units = shared
    n_units = columns.shape[2]
    exact = unit_length(units.contrasts(Basis(features.take(chunk)).normal_scores()))
    trends, (squares, lengths) = fixed_point(exact), _squares(exact)
    factors = whole.astype(columns.dtype)
    is_other, best = (chunk != partners[:, None]).astype(np.float32), []
    for batch in np.array_split(
        columns, min(len(columns), 1 + len(columns) * len(partners) // 256)
    ):
        total = np.zeros((len(batch), *is_other.shape), np.float32)
        for lines in batch.transpose(1, 0, 2):
            products = (lines[:, None] * factors).reshape(-1, n_units)
            products = unit_length(units.centred_in_blocks(products))
            product_squares, product_lengths = _squares(products)
            sums, variances = fixed_point(products) @ trends.T, product_squares @ squares.T
            variances *= product_lengths[:, None]
            variances *= lengths
            sums *= sums
            sums /= np.maximum(variances, 1 / n_units, out=variances)
            total += sums.reshape(total.shape)
        total *= is_other
        best.append(total.max(axis=1))
    return np.vstack(best).T * np.float32(fixed_point_scale(n_units) ** -4 / 2)


def _squares(lines: Floats) -> tuple[Floats, Floats]:
    """Return the squared lines in fixed point, and the factors that restore them."""
    squares = lines * lines
    lengths = np.sqrt(np.einsum("ij,ij->i", squares, squares))
    rounded = fixed_point(unit_length(squares, 1e-20))
    return rounded, (lengths / fixed_point_scale(lines.shape[1])).astype(rounded.dtype)
