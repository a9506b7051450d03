"""The gains along a scan, in float32, for one vector of nodes and one block at a time.

A table has a plane of counts and, for each output, one of residuals count * (y - mean). A plane
has a vector for each sample, with zeros in the lanes whose node lacks it, or else one for each
level of a column. Adding those up along a scan gives c and D / N of `criterion.py` in all lanes.
"""

from typing import NamedTuple

import numpy as np

from .._compiler import LANES, Vector, aligned_zeros, inlined, simd, unsigned
from .._compiler.intrinsics import local_array
from ..arrays import Float32s, UInt16s
from ..criterion import NO_GAIN, NO_SPLIT_TAG, split_gain, tag_gains, tag_of
from .bitsets import Samples
from .lanes import (
    BLOCK,
    BLOCK_LANES,
    HALF_WORD,
    Y_RANGE,
    Lanes,
    Mean,
    Total,
    add_to_total,
    load_at,
    load_members,
    load_sample,
    mean_of,
    store_mean,
)

# The tags of a block, for each value of `Block.ties`. A vector is filled sooner from memory.
_TAGS = np.array(
    [[NO_SPLIT_TAG if ties >> i & 1 else tag_of(i) for i in range(BLOCK)] for ties in range(256)],
    np.int32,
)


class LeftSide(NamedTuple):
    """The running sums of a scan. Those of further outputs are in `Lanes.other_sums`."""

    sizes: Vector
    sums: Vector  # Of the first output's residuals.


class Block(NamedTuple):
    """Eight positions of a scan."""

    offsets: UInt16s
    first_position: int
    ties: int  # Bit i is set if no split can follow position i.


def allocate_tables(n_tables: int, n_outputs: int, length: int) -> Float32s:
    """Return (tables, 1 + outputs, length * LANES) zeros."""
    return aligned_zeros(np.float32, n_tables, 1 + n_outputs, length * LANES)


@inlined
def write_residuals(lanes: Lanes, samples: Samples, vector: int, table: Float32s) -> Vector:
    """Fill one vector's table of samples. Return the largest length that D / N could have."""
    sizes, squares = simd.load(lanes.sizes, vector * LANES), simd.splat(0.0)
    for output in range(len(table) - 1):
        mean = mean_of(_write_y(lanes, samples, vector, output, table), sizes)
        store_mean(lanes, vector, output, mean)
        most = _centre(table[0], table[1 + output, : samples.n_samples[0] * LANES], mean)
        squares = squares + most * most
    return simd.square_root(squares)


@inlined
def _write_y(lanes: Lanes, samples: Samples, vector: int, output: int, table: Float32s) -> Total:
    """Write the counts, and one output's y."""
    n_samples, is_multiclass = samples.n_samples[0], len(table) > 2
    total = Total(simd.splat(0), simd.splat(0.0))
    for first in range(0, n_samples, HALF_WORD):
        bits = load_members(lanes, vector, first)
        for sample in range(first, min(first + HALF_WORD, n_samples)):
            (counts, y), bits = load_sample(lanes, samples, vector, sample, bits), bits >> 1
            if is_multiclass:
                y = simd.where(y == output, simd.splat(Y_RANGE // 2), -Y_RANGE // 2)
            simd.store(table[0], sample * LANES, simd.to_float(counts))
            simd.store(table[1 + output], sample * LANES, simd.to_float(y))
            total = add_to_total(total, counts, y)
    return total


@inlined
def _centre(counts: Float32s, y: Float32s, mean: Mean) -> Vector:
    """Turn y into residuals, and return the sum of the positive ones."""
    spread = simd.splat(0.0)
    for at in range(0, len(y), LANES):
        deviation = simd.load(y, at) - simd.to_float(mean.whole) - mean.rest
        residual = simd.load(counts, at) * deviation
        simd.store(y, at, residual)
        spread = spread + simd.absolute(residual)
    return spread * 0.5


@inlined
def count_high_values(sums: Vector, sizes: Vector, means: Vector) -> Vector:
    """For an output with two values, tell from a sum of residuals how many are the higher one."""
    return simd.to_float(simd.truncate((sums + sizes * means) * (1 / Y_RANGE) + 0.5))


@inlined
def start_scan(table: Float32s, lanes: Lanes) -> LeftSide:
    """Return an empty left side."""
    for output in range(1, len(table) - 1):
        simd.store(lanes.other_sums, output * LANES, simd.splat(0.0))
    return LeftSide(simd.splat(0.0), simd.splat(0.0))


@inlined
def score_block(
    block: Block, table: Float32s, left: LeftSide, sizes: Vector, lanes: Lanes
) -> tuple[Vector, LeftSide]:
    """Return each lane's best tagged gain in a block, and the sums after it."""
    squares, offsets = local_array(np.float32, BLOCK_LANES), local_array(np.uint16, BLOCK)
    best, (left_sizes, sums) = simd.splat(NO_GAIN), left
    for i in range(BLOCK):
        offsets[i] = block.offsets[i]
        sums = sums + load_at(table[1], offsets[i])
        simd.store(squares, i * LANES, sums * sums)
    for output in range(1, len(table) - 1):
        plane, total = table[unsigned(1 + output)], simd.load(lanes.other_sums, output * LANES)
        for i in range(BLOCK):
            total = total + load_at(plane, offsets[i])
            simd.store(squares, i * LANES, simd.load(squares, i * LANES) + total * total)
        simd.store(lanes.other_sums, output * LANES, total)
    for i in range(BLOCK):
        left_sizes = left_sizes + load_at(table[0], offsets[i])
        gains = split_gain(simd.load(squares, i * LANES), left_sizes, sizes)
        tags = simd.splat(_TAGS[unsigned(block.ties), i]) - block.first_position
        best = simd.maximum(tag_gains(gains, tags), best)
    return best, LeftSide(left_sizes, sums)


@inlined
def skip_block(offsets: UInt16s, table: Float32s, left: LeftSide, lanes: Lanes) -> LeftSide:
    """Return the sums after a block."""
    for output in range(1, len(table) - 1):
        total = _sum_block(table[unsigned(1 + output)], offsets)
        simd.add_to(lanes.other_sums, output * LANES, total)
    sizes, sums = _sum_block(table[0], offsets), _sum_block(table[1], offsets)
    return LeftSide(left.sizes + sizes, left.sums + sums)


@inlined
def _sum_block(plane: Float32s, offsets: UInt16s) -> Vector:
    total = load_at(plane, offsets[0])
    for i in range(1, BLOCK):
        total = total + load_at(plane, offsets[i])
    return total
