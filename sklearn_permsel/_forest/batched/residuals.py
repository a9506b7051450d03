"""The gains along a sorted scan, in float32, for one vector of nodes and one block at a time.

Each sample has its count and its residual count * (y - mean) in each lane, and zeros in the lanes
whose node lacks it. Adding those up along a scan gives c and D / N of `criterion.py` in all lanes.
The first output, often the only one, stays in registers.
"""

from typing import NamedTuple

import numpy as np

from .._compiler import LANES, Vector, aligned_zeros, inlined, quotient, simd
from .._compiler.intrinsics import unchecked_slice
from ..arrays import Float32s, Int32s
from ..criterion import NO_GAIN, NO_SPLIT_TAG, split_gain, tag_gains, tag_of
from .lanes import (
    HALF_WORD,
    Y_RANGE,
    Lanes,
    Mean,
    Total,
    add_to_total,
    count_of,
    if_member,
    mean_of,
    value_of,
)
from .sorted_scans import BLOCK, SortedScan, bin_at


class Residuals(NamedTuple):
    """The residuals of the nodes in the lanes."""

    # (vectors, samples * (1 + outputs) * LANES): a sample's counts, then its residuals by output.
    tables: Float32s
    max_sums: Float32s  # (lanes,): the largest sum of residuals that a side could have.
    means: Float32s  # (lanes,): above the lowest possible y.
    other_sums: Float32s  # (outputs * LANES,): the running sums of all but the first.
    other_squares: Float32s  # (BLOCK * LANES,): their squares at each position of a block.
    tags: Int32s  # A vector for each position of a block; then as many NO_SPLIT_TAG.


class LeftSide(NamedTuple):
    """The running sums of a scan."""

    sizes: Vector
    sums: Vector  # Of the first output's residuals.


def allocate_residuals(n_lanes: int, n_samples: int, n_outputs: int) -> Residuals:
    tags = aligned_zeros(np.int32, 2 * BLOCK, LANES)
    tags[:BLOCK], tags[BLOCK:] = tag_of(np.arange(BLOCK))[:, None], NO_SPLIT_TAG
    return Residuals(
        tables=aligned_zeros(np.float32, n_lanes // LANES, n_samples * (1 + n_outputs) * LANES),
        max_sums=np.zeros(n_lanes, np.float32),
        means=np.zeros(n_lanes, np.float32),
        other_sums=aligned_zeros(np.float32, n_outputs * LANES),
        other_squares=aligned_zeros(np.float32, BLOCK * LANES),
        tags=tags.ravel(),
    )


@inlined
def write_residuals(
    lanes: Lanes, vector: int, n_samples: int, n_outputs: int, residuals: Residuals
) -> None:
    """Fill one vector's table. The last output holds y until its own residuals are written."""
    packed_y, members = lanes.packed_y[vector], lanes.members[vector]
    width = (1 + n_outputs) * LANES
    table = residuals.tables[vector, : n_samples * width]
    total, sizes = Total(simd.splat(0), simd.splat(0.0)), simd.load(lanes.sizes, vector * LANES)
    for first in range(0, n_samples, HALF_WORD):
        bits = simd.load(members, quotient(first, HALF_WORD) * LANES)
        for sample in range(first, min(first + HALF_WORD, n_samples)):
            packed, bits = if_member(simd.load(packed_y, sample * LANES), bits), bits >> 1
            simd.store(table, sample * width, simd.to_float(count_of(packed)))
            simd.store(table, sample * width + width - LANES, simd.to_float(value_of(packed)))
            total = add_to_total(total, count_of(packed), value_of(packed))
    if n_outputs > 1:
        for output in range(n_outputs):
            _centre_class(table, width, output, sizes)
    else:
        mean = mean_of(total, sizes)
        above_lowest = simd.to_float(mean.whole + Y_RANGE // 2) + mean.rest
        simd.store(residuals.max_sums, vector * LANES, _centre(table, mean))
        simd.store(residuals.means, vector * LANES, above_lowest)


@inlined
def _centre(table: Float32s, mean: Mean) -> Vector:
    """Turn y into residuals, and return the sum of the positive ones."""
    spread = simd.splat(0.0)
    for at in range(0, len(table), 2 * LANES):
        deviation = simd.load(table, at + LANES) - simd.to_float(mean.whole) - mean.rest
        residual = simd.load(table, at) * deviation
        simd.store(table, at + LANES, residual)
        spread = spread + simd.absolute(residual)
    return spread * 0.5


@inlined
def _centre_class(table: Float32s, width: int, output: int, sizes: Vector) -> None:
    """Write one class's residuals: count * (is it the class - the class's share of the node)."""
    class_sizes, own = simd.splat(0.0), (1 + output) * LANES
    for at in range(0, len(table), width):
        is_class = simd.load(table, at + width - LANES) == output
        counts = simd.where(is_class, simd.load(table, at), 0.0)
        simd.store(table, at + own, counts)
        class_sizes = class_sizes + counts
    share = simd.where(sizes > 0, class_sizes / sizes, 0.0)
    for at in range(0, len(table), width):
        simd.store(table, at + own, simd.load(table, at + own) - simd.load(table, at) * share)


@inlined
def score_block(
    scan: SortedScan,
    table: Float32s,
    left: LeftSide,
    sizes: Vector,
    n_outputs: int,
    has_ties: bool,
    residuals: Residuals,
) -> tuple[Vector, LeftSide]:
    """Return each lane's best tagged gain in the scan's first block, and the sums after it."""
    if n_outputs > 1:  # Each call gets its own loop, stripped down for its constants.
        return _score_block(scan, table, left, sizes, n_outputs, True, residuals)
    if has_ties:
        return _score_block(scan, table, left, sizes, 1, True, residuals)
    return _score_block(scan, table, left, sizes, 1, False, residuals)


@inlined
def _score_block(
    scan: SortedScan,
    table: Float32s,
    left: LeftSide,
    sizes: Vector,
    n_outputs: int,
    has_ties: bool,
    residuals: Residuals,
) -> tuple[Vector, LeftSide]:
    _add_other_outputs(scan, table, n_outputs, residuals)
    best, (left_sizes, sums), upcoming = simd.splat(NO_GAIN), left, bin_at(scan, 0)
    for position in range(BLOCK):
        at = scan.offsets[position] * (1 + n_outputs)
        left_sizes, sums = left_sizes + simd.load(table, at), sums + simd.load(table, at + LANES)
        squares = sums * sums
        if n_outputs > 1:
            squares = squares + simd.load(residuals.other_squares, position * LANES)
        own, upcoming = upcoming, bin_at(scan, position + 1)
        is_tied = has_ties & (own == upcoming)
        tags = simd.load(residuals.tags, (position + BLOCK * is_tied) * LANES)
        best = simd.maximum(tag_gains(split_gain(squares, left_sizes, sizes), tags), best)
    return best, LeftSide(left_sizes, sums)


@inlined
def skip_block(
    scan: SortedScan, table: Float32s, left: LeftSide, n_outputs: int, residuals: Residuals
) -> LeftSide:
    """Return the sums after the scan's first block."""
    _add_other_outputs(scan, table, n_outputs, residuals)
    sizes = sums = simd.splat(-0.0)  # Its own sums need not wait for those of the block before.
    for position in range(BLOCK):
        at = scan.offsets[position] * (1 + n_outputs)
        sizes, sums = sizes + simd.load(table, at), sums + simd.load(table, at + LANES)
    return LeftSide(left.sizes + sizes, left.sums + sums)


@inlined
def _add_other_outputs(
    scan: SortedScan, table: Float32s, n_outputs: int, residuals: Residuals
) -> None:
    """Advance `other_sums` over the scan's first block, and fill `other_squares` on the way."""
    if n_outputs == 1:
        return
    squares, sums = residuals.other_squares, residuals.other_sums
    for at in range(0, BLOCK * LANES, LANES):
        simd.store(squares, at, simd.splat(0.0))
    for first in range(LANES, n_outputs * LANES, LANES):
        total = simd.load(sums, first)
        own = unchecked_slice(table, LANES + first, len(table) - LANES - first)
        for position in range(BLOCK):
            total = total + simd.load(own, scan.offsets[position] * (1 + n_outputs))
            at = position * LANES
            simd.store(squares, at, simd.load(squares, at) + total * total)
        simd.store(sums, first, total)
