"""The best split on a category, from its histogram.

Each lane has its own order of the levels. So nothing is sorted: the levels get ranks, and each in
turn is tried as the last on the left, with all that rank below it.
"""

from typing import NamedTuple

import numpy as np

from .._compiler import LANES, Vector, aligned_zeros, inlined, kernel, simd, unsigned
from ..arrays import Float32s, Int32s
from ..criterion import NO_GAIN, split_gain, tag_gains, tag_of
from .lanes import HALF_WORD, Lanes, load_best, load_mean, store_best, update_best
from .residuals import count_high_values


class CategoryScratch(NamedTuple):
    """A vector for each level."""

    means: Float32s  # Infinite if the node lacks the level.
    ranks: Int32s


def allocate_categories() -> CategoryScratch:
    return CategoryScratch(*(aligned_zeros(kind, 256 * LANES) for kind in (np.float32, np.int32)))


@kernel
def score_categories(
    histogram: Float32s,
    n_levels: int,
    scan: int,
    vector: int,
    lanes: Lanes,
    scratch: CategoryScratch | None,
) -> None:
    """Improve on one vector's best splits. A winner also writes `lanes.left_categories`."""
    if scratch is None:
        return
    means, ranks = scratch.means[: n_levels * LANES], scratch.ranks[: n_levels * LANES]
    _write_means(histogram, vector, lanes, means)
    _write_ranks(means, ranks)
    sizes, highest = simd.load(lanes.sizes, vector * LANES), simd.splat(NO_GAIN)
    for at in range(0, len(ranks), LANES):
        last, squares = simd.load(ranks, at), simd.splat(0.0)
        for plane in range(1, len(histogram)):
            sums = _sum_left(histogram[unsigned(plane)], ranks, last)
            squares = squares + sums * sums
        gains = split_gain(squares, _sum_left(histogram[0], ranks, last), sizes)
        highest = simd.maximum(tag_gains(gains, tag_of(last)), highest)
    best = update_best(load_best(lanes, vector), scan, 0, highest)
    store_best(lanes, vector, best)
    wins = (best.scans == scan) & (best.gains > NO_GAIN)
    if simd.movemask(wins):
        _write_left_categories(histogram[0], ranks, best.positions, wins, vector, lanes)


@inlined
def _write_means(histogram: Float32s, vector: int, lanes: Lanes, means: Float32s) -> None:
    """Write each level's mean in the node's largest output, up to a constant."""
    largest, is_multiclass = simd.splat(-np.inf), len(histogram) > 2
    for output in range(len(histogram) - 1):
        node_means = load_mean(lanes, vector, output)
        for at in range(0, len(means), LANES):
            sizes, sums = simd.load(histogram[0], at), simd.load(histogram[1 + output], at)
            if (
                is_multiclass
            ):  # The order of equal shares matters, and must not be left to rounding.
                sums = count_high_values(sums, sizes, node_means)
            own = simd.where(sizes > 0, sums / sizes, np.inf)
            simd.store(means, at, simd.where(node_means > largest, own, simd.load(means, at)))
        largest = simd.maximum(node_means, largest)


@inlined
def _write_ranks(means: Float32s, ranks: Int32s) -> None:
    """Rank the levels by their means, and equal ones by their number."""
    for at in range(0, len(means), LANES):
        own, rank = simd.load(means, at), simd.splat(0)
        for other in range(0, at, LANES):
            rank = simd.where(simd.load(means, other) > own, rank, rank + 1)
        for other in range(at + LANES, len(means), LANES):
            rank = simd.where(own > simd.load(means, other), rank + 1, rank)
        simd.store(ranks, at, rank)


@inlined
def _sum_left(plane: Float32s, ranks: Int32s, last_left: Vector) -> Vector:
    total = simd.splat(0.0)
    for at in range(0, len(ranks), LANES):
        total = total + simd.where(simd.load(ranks, at) > last_left, 0.0, simd.load(plane, at))
    return total


@inlined
def _write_left_categories(
    counts: Float32s, ranks: Int32s, last_left: Vector, wins: Vector, vector: int, lanes: Lanes
) -> None:
    """Set a bit for each bin that goes left. Those that the node lacks join the larger side."""
    left_is_larger = 2 * _sum_left(counts, ranks, last_left) > simd.load(
        lanes.sizes, vector * LANES
    )
    others, bitsets = simd.where(left_is_larger, simd.splat(-1), 0), lanes.left_categories[vector]
    for at in range(0, len(bitsets), LANES):
        simd.store(bitsets, at, simd.where(wins, others, simd.load(bitsets, at)))
    for level in range(len(ranks) // LANES):
        half_word, bit = divmod((level - 1) & 255, HALF_WORD)
        own = simd.where(simd.load(ranks, level * LANES) > last_left, 0, simd.splat(-1))
        flips = simd.where(wins & (simd.load(counts, level * LANES) > 0), own ^ others, 0)
        at = half_word * LANES
        simd.store(bitsets, at, simd.load(bitsets, at) ^ (flips & (1 << bit)))
