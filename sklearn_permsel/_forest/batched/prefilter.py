"""A 16-bit test that flags the blocks of a scan in which a split might beat a lane's best.

Here D is the plain sum of the left side's residuals, as in `residuals.py`.
With u = c - N/2, a split beats the gain g if D**2 / g + u**2 > (N/2)**2. As samples go left, the
point (D / sqrt(g), u) moves from the bottom of that circle to its top, and a block matters only if
the point leaves the circle. That takes three instructions a sample: add its move, square the
distance, keep the largest. Rounding can, rarely, hide a split that only just wins.

It takes one output, and vectors in pairs.
"""

from typing import NamedTuple

import numpy as np

from .._compiler import LANES, Vector, aligned_zeros, inlined, kernel, quotient, simd, unsigned
from .._compiler.intrinsics import memory_barrier, unchecked_slice
from ..arrays import Bools, Float32s, Int32s, Records, UInt8s, UInt16s
from ..criterion import TIE_MARGIN
from ..job import Job
from .bitsets import WORD
from .lanes import Y_RANGE, Lanes
from .residuals import LeftSide, Residuals
from .scan_cache import MAX_READY
from .sorted_scans import BLOCK, MAX_POSITIONS

PAIR_LANES = 2 * LANES
GROUP_FLAGS = 256  # So many blocks are flagged before any is scored, and their points stay cached.
_MAX_FLAGS = MAX_POSITIONS // BLOCK + WORD

# The circle is so small that even a perfect split stays within this distance, and int16 holds it.
_MAX_DISTANCE = 30_000
# Rounding moves a point by about 0.16 * sqrt(N) / radius of its distance to the circle (one
# standard deviation). The moves are made five of those too long, but at most by a twentieth.
_SAFETY, _MAX_STRETCH = 0.8, 0.05
_SHARP_STRETCH = 1.25e-3  # Up to here, a gain that starts from a point is right to 0.05%.
_NEVER, _ALWAYS = 2**31 - 1, -1

_Pair = tuple[Vector, Vector]


class Prefilter(NamedTuple):
    """Each lane's circle, and the flags. Shapes are (lanes,) unless stated."""

    moves: Int32s  # (pairs, samples * PAIR_LANES): what each sample adds to the point.
    origins: Int32s  # The bottom of the circle.
    limits: Int32s  # Its squared radius.
    count_scales: Float32s  # What a count of 1 adds to the point.
    residual_units: Float32s  # The D that a move of 1 stands for.
    is_sharp: Bools  # (vectors,): whether its points are as good as exact sums.
    has_split: UInt8s  # (MAX_READY, blocks), for the scans with few bins.
    points: Int32s  # (flags * PAIR_LANES,): where each block starts.
    flags: UInt8s  # (2, flags), for a pair of vectors: not 0 if a block must be scored.


class Group(NamedTuple):
    """Some ready scans, whose blocks are flagged together."""

    ready: Records  # Their part of `ScanCache.ready`.
    has_split: UInt8s  # Their part of `Prefilter.has_split`.
    block_bits: int  # Block b of scan s has flag number (s << block_bits) + b.


class _ScanView(NamedTuple):
    offsets: UInt16s
    has_split: UInt8s
    points: Int32s
    low_flags: UInt8s
    high_flags: UInt8s


def allocate_prefilter(n_lanes: int, n_samples: int) -> Prefilter:
    return Prefilter(
        moves=aligned_zeros(np.int32, n_lanes // PAIR_LANES, n_samples * PAIR_LANES),
        origins=np.zeros(n_lanes, np.int32),
        limits=np.zeros(n_lanes, np.int32),
        count_scales=np.zeros(n_lanes, np.float32),
        residual_units=np.zeros(n_lanes, np.float32),
        is_sharp=np.zeros(n_lanes // LANES, np.bool_),
        has_split=np.empty((MAX_READY, n_samples // BLOCK), np.uint8),
        points=aligned_zeros(np.int32, max(GROUP_FLAGS, n_samples // BLOCK) * PAIR_LANES),
        flags=aligned_zeros(np.uint8, 2, _MAX_FLAGS),
    )


@inlined
def first_flag(group: Group, scan_index: int) -> int:
    """Return the number of the flag of a scan's first block."""
    return scan_index << group.block_bits


@inlined
def block_of_flag(group: Group, flag: int) -> tuple[int, int]:
    """Return the scan's index in the group, and the block."""
    return flag >> group.block_bits, flag & ((1 << group.block_bits) - 1)


# A point is one int32: an int16 for the scaled D, above one for the scaled u.


@inlined
def _make_point(scaled_d: Vector, scaled_u: Vector) -> Vector:
    return (scaled_d << 16) | (scaled_u & 0xFFFF)


@inlined
def left_side_at(
    job: Job, flag: int, vector: int, residuals: Residuals, prefilter: Prefilter
) -> LeftSide:
    """Read the sums before a block off the point at which it starts."""
    points = simd.load(prefilter.points, flag * PAIR_LANES + (vector & 1) * LANES)
    at = vector * LANES
    scaled_c = (points - simd.load(prefilter.origins, at)) & 0xFFFF
    sizes = simd.to_float(scaled_c) / simd.load(prefilter.count_scales, at)
    sums = simd.to_float(points >> 16) * simd.load(prefilter.residual_units, at)
    if job.encoding.has_two_values:  # Round to a whole number of high values.
        expected = sizes * simd.load(residuals.means, at)
        n_high = simd.to_float(simd.truncate((sums + expected) * (1 / Y_RANGE) + 0.5))
        sums = n_high * Y_RANGE - expected
    return LeftSide(sizes, sums)


@inlined
def fit_circles(
    job: Job, lanes: Lanes, vector: int, n_samples: int, residuals: Residuals, prefilter: Prefilter
) -> None:
    """Fit one vector's circles and moves to its lanes' best gains so far."""
    at = vector * LANES
    sizes, min_gains = simd.load(lanes.sizes, at), simd.load(lanes.gains, at) * TIE_MARGIN
    # The scale is the largest at which the circle and every possible point fit _MAX_DISTANCE.
    farthest = 2 * simd.load(residuals.max_sums, at) / simd.square_root(min_gains)
    room = simd.where(
        (min_gains > 0) & (sizes > 0), _MAX_DISTANCE / simd.maximum(farthest, sizes), 0.0
    )
    half_scale = simd.to_float(simd.truncate(room))  # Whole, so that counts move a point exactly.
    radius, count_scale = simd.truncate(half_scale * sizes), half_scale * 2
    stretch = _SAFETY * simd.square_root(sizes) / simd.to_float(radius)
    fits = simd.splat(_MAX_STRETCH) > stretch  # False without a gain yet, or with one next to zero.
    scale = simd.where(fits, count_scale * (1 + stretch) / simd.square_root(min_gains), 0.0)
    limits = simd.where(fits, radius * radius, _ALWAYS)
    simd.store(prefilter.limits, at, simd.where(sizes > 0, limits, _NEVER))
    simd.store(prefilter.origins, at, _make_point(simd.splat(0), 0 - radius))
    simd.store(prefilter.count_scales, at, count_scale)
    simd.store(prefilter.residual_units, at, 1 / scale)
    is_blurred = stretch > _SHARP_STRETCH
    if job.encoding.has_two_values:  # A point need only be nearest to the right sum.
        is_blurred = is_blurred & (3 * _SAFETY * simd.square_root(sizes) > scale * Y_RANGE)
    prefilter.is_sharp[vector] = not simd.movemask(is_blurred & (sizes > 0))
    moves = prefilter.moves[vector // 2, vector % 2 * LANES :]
    _write_moves(residuals.tables[vector, : n_samples * 2 * LANES], scale, count_scale, moves)


@inlined
def _write_moves(table: Float32s, scale: Vector, count_scale: Vector, moves: Int32s) -> None:
    running, written = simd.splat(0.0), simd.splat(0)
    for at in range(0, len(table), 2 * LANES):
        # Rounding the running sum makes every scan end at the top of the circle.
        running = running + simd.load(table, at + LANES)
        rounded, counts = simd.truncate(running * scale), simd.load(table, at)
        simd.store(moves, at, _make_point(rounded - written, simd.truncate(counts * count_scale)))
        written = rounded


@inlined
def flag_all_blocks(group: Group, prefilter: Prefilter) -> None:
    """Flag every block that may hold a split, where the prefilter cannot be used."""
    _fill_flags(group, -1, prefilter)
    for i in range(len(group.ready)):
        if group.ready[i].has_few_bins:
            for block in range(group.ready[i].n_blocks):
                flag = unsigned(first_flag(group, i) + block)
                prefilter.flags[0, flag] = prefilter.flags[1, flag] = group.has_split[i, block]
                memory_barrier()


@inlined
def _fill_flags(group: Group, four_flags: int, prefilter: Prefilter) -> None:
    n_words = quotient(first_flag(group, len(group.ready)) + 3, 4)
    for vector in range(2):
        words = prefilter.flags[vector].view(np.int32)
        for first in range(0, n_words, 2 * LANES):
            simd.store(words, first, simd.splat(four_flags))
            simd.store(words, first + LANES, simd.splat(four_flags))
            memory_barrier()


@kernel
def flag_promising_blocks(
    group: Group, offsets: UInt16s, vectors: range, prefilter: Prefilter
) -> None:
    """Flag the blocks in which a lane's point leaves its circle, for a pair of vectors or one."""
    _fill_flags(group, 0, prefilter)
    low, high = vectors.start * LANES, vectors.start * LANES + LANES
    origins = simd.load(prefilter.origins, low), simd.load(prefilter.origins, high)
    limits = simd.load(prefilter.limits, low), simd.load(prefilter.limits, high)
    moves = prefilter.moves[vectors.start // 2]
    for i in range(len(group.ready)):
        info, first = group.ready[i], first_flag(group, i)
        scan = _ScanView(
            unchecked_slice(offsets, info.start, info.n_blocks * BLOCK),
            group.has_split[i],
            unchecked_slice(prefilter.points, first * PAIR_LANES, info.n_blocks * PAIR_LANES),
            unchecked_slice(prefilter.flags[0], first, info.n_blocks),
            unchecked_slice(prefilter.flags[1], first, info.n_blocks),
        )
        # Each call gets its own loop, stripped down for its constants.
        if info.has_few_bins:
            _move_points(scan, moves, origins, limits, True, True)
        elif vectors.stop - vectors.start == 2:
            _move_points(scan, moves, origins, limits, True, False)
        else:
            _move_points(scan, moves, origins, limits, False, False)


@inlined
def _move_points(
    scan: _ScanView, moves: Int32s, origins: _Pair, limits: _Pair, is_pair: bool, has_few_bins: bool
) -> None:
    """Follow one scan in the `low` vector of a pair, and in the `high` one if `is_pair`."""
    low, high = origins
    for block in range(quotient(len(scan.offsets), BLOCK)):
        if has_few_bins and not scan.has_split[block]:
            for i in range(BLOCK):
                at = scan.offsets[unsigned(block * BLOCK + i)] * 2
                low = simd.add_points(low, simd.load(moves, at))
                high = simd.add_points(high, simd.load(moves, at + LANES))
            continue
        simd.store(scan.points, block * PAIR_LANES, low)
        simd.store(scan.points, block * PAIR_LANES + LANES, high)
        far_low = far_high = simd.splat(0)
        for i in range(BLOCK):
            at = scan.offsets[unsigned(block * BLOCK + i)] * 2
            low, far_low = _move(low, simd.load(moves, at), far_low, i == 0)
            if is_pair:
                high, far_high = _move(high, simd.load(moves, at + LANES), far_high, i == 0)
        scan.low_flags[block] = simd.movemask(far_low > limits[0])
        if is_pair:
            scan.high_flags[block] = simd.movemask(far_high > limits[1])


@inlined
def _move(points: Vector, moves: Vector, farthest: Vector, is_first: bool) -> _Pair:
    """Return the new points, and their largest squared distance in the block so far."""
    points = simd.add_points(points, moves)
    distances = simd.squared_norm(points)
    return points, distances if is_first else simd.maximum(distances, farthest)
