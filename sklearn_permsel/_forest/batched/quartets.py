"""Classes in the search by buckets.

A sample is a byte for each class, with its count in its own. An int32 holds four of those: a
quartet. Sums have the shape (quartets, buckets * LANES).

Two classes fill only half a quartet, so the next vector of lanes takes the other half, and one pass
serves both. Their one output is the second class.
"""

import numpy as np

from .._compiler import LANES, Vector, inlined, kernel, simd, unsigned
from .._compiler.intrinsics import local_array, memory_barrier
from ..arrays import Float32s, Int32s
from ..criterion import NO_GAIN, NO_SPLIT_TAG, split_gain, tag_gains, tag_of
from .bitsets import Samples
from .lanes import (
    BLOCK,
    BLOCK_LANES,
    HALF_WORD,
    Y_RANGE,
    Lanes,
    load_best,
    load_mean,
    load_members,
    load_sample,
    store_best,
    update_best,
)

_EVEN_BYTES = 0x00FF00FF


@inlined
def write_tile(
    half_words: range,
    vector: int,
    quartet: int,
    tile: Int32s,
    class_sizes: Float32s,
    samples: Samples,
    lanes: Lanes,
) -> None:
    """Write one quartet of the members to the tile, and add it to `class_sizes`."""
    has_two_classes = len(lanes.other_sums) == LANES
    for first in half_words:
        bits, even, odd = load_members(lanes, vector, first), simd.splat(0), simd.splat(0)
        next_bits = load_members(lanes, vector + has_two_classes, first)
        for i in range(HALF_WORD):
            (counts, y), bits = load_sample(lanes, samples, vector, first + i, bits), bits >> 1
            if has_two_classes:
                next_counts, next_y = load_sample(lanes, samples, vector + 1, first + i, next_bits)
                next_bits = next_bits >> 1
                packed = (counts << (y << 3)) | (next_counts << ((next_y + 2) << 3))
            else:
                packed = simd.where(y >> 2 == quartet, counts << ((y & 3) << 3), 0)
            simd.store(tile, (first - half_words.start + i) * LANES, packed)
            even, odd = even + (packed & _EVEN_BYTES), odd + ((packed >> 8) & _EVEN_BYTES)
        for byte in range(4):
            size = ((odd if byte & 1 else even) >> (8 * (byte & 2))) & 0xFFFF
            simd.add_to(class_sizes, (4 * quartet + byte) * LANES, simd.to_float(size))


@inlined
def first_byte(vector: int, lanes: Lanes) -> int:
    """Return the byte of a vector's first output."""
    return 1 + 2 * (vector & 1) if len(lanes.other_sums) == LANES else 0


@inlined
def count_class(sums: Int32s, at: int, byte: int) -> Vector:
    """Read one byte of a bucket."""
    return simd.to_float((simd.load(sums[unsigned(byte >> 2)], at) >> (8 * (byte & 3))) & 255)


@inlined
def count_all(sums: Int32s, at: int, first: int) -> Vector:
    """Add up a bucket's classes, given the `first_byte`. Their sum fits a byte."""
    if first:
        half = simd.load(sums[0], at) >> (8 * (first - 1))
        return simd.to_float((half + (half >> 8)) & 255)
    packed = simd.splat(0)
    for quartet in range(len(sums)):
        packed = packed + simd.load(sums[quartet], at)
        memory_barrier()
    packed = packed + (packed >> 16)
    return simd.to_float((packed + (packed >> 8)) & 255)


@inlined
def store_shares(class_sizes: Float32s, vector: int, lanes: Lanes) -> None:
    """Set one vector's `lanes.means`."""
    sizes = simd.maximum(simd.load(lanes.sizes, vector * LANES), simd.splat(1.0))
    for at in range(0, len(lanes.other_sums), LANES):
        shares = simd.load(class_sizes, first_byte(vector, lanes) * LANES + at) / sizes
        simd.store(lanes.means[vector], at, shares * Y_RANGE)


@kernel
def score_bins(sums: Int32s, buckets: range, scan: int, vector: int, lanes: Lanes) -> None:
    """Improve on one vector's best splits, with a scan that has one bucket for each bin.

    This is a shortcut: a histogram of classes takes longer to write than to add up.
    """
    left_sizes, squares = local_array(np.float32, BLOCK_LANES), local_array(np.float32, BLOCK_LANES)
    sizes, total, highest = (
        simd.load(lanes.sizes, vector * LANES),
        simd.splat(0.0),
        simd.splat(NO_GAIN),
    )
    for at in range(0, len(lanes.other_sums), LANES):
        simd.store(lanes.other_sums, at, simd.splat(0.0))
    for first in range(buckets.start, buckets.stop, BLOCK):
        for i in range(BLOCK):
            total = total + count_all(sums, (first + i) * LANES, first_byte(vector, lanes))
            simd.store(left_sizes, i * LANES, total)
        _square_residuals(sums, first, left_sizes, vector, lanes, squares)
        for i in range(BLOCK):
            gains = split_gain(
                simd.load(squares, i * LANES), simd.load(left_sizes, i * LANES), sizes
            )
            tag = tag_of(first + i - buckets.start) if first + i < buckets.stop else NO_SPLIT_TAG
            highest = simd.maximum(tag_gains(gains * float(Y_RANGE**2), simd.splat(tag)), highest)
    store_best(lanes, vector, update_best(load_best(lanes, vector), scan, 0, highest))


@inlined
def _square_residuals(
    sums: Int32s, first: int, left_sizes: Float32s, vector: int, lanes: Lanes, squares: Float32s
) -> None:
    """Fill `squares` for a block of buckets. `lanes.other_sums` has each class's size so far."""
    for i in range(BLOCK):
        simd.store(squares, i * LANES, simd.splat(0.0))
    for output in range(len(lanes.other_sums) // LANES):
        shares = load_mean(lanes, vector, output) * (1 / Y_RANGE)
        in_class, byte = (
            simd.load(lanes.other_sums, output * LANES),
            first_byte(vector, lanes) + output,
        )
        for i in range(BLOCK):
            in_class = in_class + count_class(sums, (first + i) * LANES, byte)
            residuals = in_class - simd.load(left_sizes, i * LANES) * shares
            simd.add_to(squares, i * LANES, residuals * residuals)
        simd.store(lanes.other_sums, output * LANES, in_class)
