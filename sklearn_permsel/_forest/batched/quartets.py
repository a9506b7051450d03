"""More than two classes in the search by buckets.

A sample is a byte for each class, with its count in its own. An int32 holds four of those: a
quartet. Sums have the shape (quartets, buckets * LANES).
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
    for first in half_words:
        bits, even, odd = load_members(lanes, vector, first), simd.splat(0), simd.splat(0)
        for i in range(HALF_WORD):
            (counts, y), bits = load_sample(lanes, samples, vector, first + i, bits), bits >> 1
            packed = simd.where(y >> 2 == quartet, counts << ((y & 3) << 3), 0)
            simd.store(tile, (first - half_words.start + i) * LANES, packed)
            even, odd = even + (packed & _EVEN_BYTES), odd + ((packed >> 8) & _EVEN_BYTES)
        for byte in range(4):
            size = ((odd if byte & 1 else even) >> (8 * (byte & 2))) & 0xFFFF
            simd.add_to(class_sizes, (4 * quartet + byte) * LANES, simd.to_float(size))


@inlined
def count_class(sums: Int32s, at: int, output: int) -> Vector:
    """Read one byte of a bucket."""
    return simd.to_float((simd.load(sums[unsigned(output >> 2)], at) >> (8 * (output & 3))) & 255)


@inlined
def count_all(sums: Int32s, at: int) -> Vector:
    """Add up all the bytes of a bucket. None can overflow, since their sum fits one."""
    packed = simd.splat(0)
    for quartet in range(len(sums)):
        packed = packed + simd.load(sums[quartet], at)
        memory_barrier()
    packed = packed + (packed >> 16)
    return simd.to_float((packed + (packed >> 8)) & 255)


@kernel
def score_bins(sums: Int32s, buckets: range, scan: int, vector: int, lanes: Lanes) -> None:
    """Improve on one vector's best splits, with a scan that has one bucket for each bin.

    This is a shortcut: a histogram of many classes takes longer to write than to add up.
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
            total = total + count_all(sums, (first + i) * LANES)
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
        in_class = simd.load(lanes.other_sums, output * LANES)
        for i in range(BLOCK):
            in_class = in_class + count_class(sums, (first + i) * LANES, output)
            residuals = in_class - simd.load(left_sizes, i * LANES) * shares
            simd.add_to(squares, i * LANES, residuals * residuals)
        simd.store(lanes.other_sums, output * LANES, in_class)
