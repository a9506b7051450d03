"""A 16-bit test that flags the blocks of a scan in which a split might beat a lane's best.

Here D is the plain sum of the left side's residuals, as in `residuals.py`.
With u = c - N/2, a split beats the gain g if D**2 / g + u**2 > (N/2)**2. As samples go left, the
point (D / sqrt(g), u) moves from the bottom of that circle to its top, and a block matters only if
the point leaves the circle. That takes three instructions a sample: add its move, square the
distance, keep the largest. Rounding can, rarely, hide a split that only just wins.

With more than two classes, D has several coordinates, and the circle becomes a sphere. The classes'
sums add up to zero, so the last class needs none: taking its sum / (1 + sqrt(classes)) from each of
the others is a reflection, which keeps the length of D.
"""

import math
from typing import NamedTuple

import numpy as np

from .._compiler import (
    LANES,
    Vector,
    aligned_zeros,
    inlined,
    kernel,
    quotient,
    signed,
    simd,
    unsigned,
)
from .._compiler.intrinsics import local_array, memory_barrier, unchecked_slice
from ..arrays import Bools, Float32s, Int32s, Records, UInt16s
from ..criterion import TIE_MARGIN
from ..job import Job
from .bitsets import WORD
from .lanes import BLOCK, BLOCK_LANES, MAX_OFFSETS, Y_RANGE, Lanes, load_at, load_mean
from .residuals import LeftSide, count_high_values

_GROUP_POINTS = 1024  # Blocks are flagged in groups, whose points stay in the CPU's cache.
_MAX_FLAGS = max(_GROUP_POINTS, MAX_OFFSETS // BLOCK) + WORD

# The circle is so small that even a perfect split stays within this distance, and int16 holds it.
_MAX_DISTANCE = 30_000
# Rounding moves a point by about 0.16 * sqrt(N) / radius of its distance to the circle (one
# standard deviation). The moves are made five of those too long, but at most by a twentieth.
_SAFETY, _MAX_STRETCH = 0.8, 0.05
_SHARP_STRETCH = 1.25e-3  # Up to here, a gain that starts from a point is right to 0.05%.
_NEVER, _ALWAYS = 2**31 - 1, -1


class Prefilter(NamedTuple):
    """Each lane's circle, and the flags. Shapes are (lanes,) unless stated."""

    max_sums: Float32s  # The largest length that D could have.
    moves: Int32s  # (vectors, pairs, samples * LANES): what each sample adds to the point.
    origins: Int32s  # The bottom of the circle.
    limits: Int32s  # Its squared radius.
    count_scales: Float32s  # What a count of 1 adds to the point.
    residual_units: Float32s  # The D that a move of 1 stands for.
    is_sharp: Bools  # (vectors,): whether its points are as good as exact sums.
    points: Int32s  # (pairs, flags * LANES): where each block starts.
    flags: UInt16s  # Not 0 if a block must be scored.


class Group(NamedTuple):
    """Some ready scans, whose blocks are flagged together."""

    ready: Records  # Their part of `ScanCache.ready`.
    block_bits: int  # Block b of scan s has flag number (s << block_bits) + b.


class _Shared(NamedTuple):
    """What all the scans of a group share, for one vector."""

    offsets: UInt16s
    moves: Int32s
    n_pairs: int
    limits: Vector


class _Scan(NamedTuple):
    start: int  # In the offsets.
    first_flag: int
    n_blocks: int


def allocate_prefilter(n_lanes: int, n_samples: int, n_outputs: int) -> Prefilter:
    n_pairs, n_points = (n_outputs + 1) // 2, max(_GROUP_POINTS, n_samples // BLOCK) + 1
    return Prefilter(
        max_sums=np.zeros(n_lanes, np.float32),
        moves=aligned_zeros(np.int32, n_lanes // LANES, n_pairs, n_samples * LANES),
        origins=np.zeros(n_lanes, np.int32),
        limits=np.zeros(n_lanes, np.int32),
        count_scales=np.zeros(n_lanes, np.float32),
        residual_units=np.zeros(n_lanes, np.float32),
        is_sharp=np.zeros(n_lanes // LANES, np.bool_),
        points=aligned_zeros(np.int32, n_pairs, n_points * LANES),
        flags=aligned_zeros(np.uint16, _MAX_FLAGS),
    )


@inlined
def scans_per_group(block_bits: int, prefilter: Prefilter) -> int:
    return max(1, quotient(_GROUP_POINTS, len(prefilter.points)) >> block_bits)


@inlined
def first_flag(group: Group, scan_index: int) -> int:
    """Return the number of the flag of a scan's first block."""
    return scan_index << group.block_bits


@inlined
def block_of_flag(group: Group, flag: int) -> tuple[int, int]:
    """Return the scan's index in the group, and the block."""
    return flag >> group.block_bits, flag & ((1 << group.block_bits) - 1)


# A point has an int16 for the scaled u, and then one for each coordinate of the scaled D. They are
# numbered like the planes of a table. A pair of them is one int32, with the even one lower.


@inlined
def left_side_at(job: Job, flag: int, vector: int, lanes: Lanes, prefilter: Prefilter) -> LeftSide:
    """Read the sums before a block off the point at which it starts."""
    at, n_outputs, shared = vector * LANES, job.encoding.n_outputs, simd.splat(0.0)
    scaled_c = simd.load(prefilter.points[0], flag * LANES) - simd.load(prefilter.origins, at)
    sizes = simd.to_float(scaled_c & 0xFFFF) / simd.load(prefilter.count_scales, at)
    sums, units = simd.splat(0.0), simd.load(prefilter.residual_units, at)
    if job.encoding.is_multiclass:  # Undo the reflection.
        for plane in range(1, n_outputs):
            sums = sums + _coordinate(flag, plane, prefilter)
        sums = sums * units * (-1 / math.sqrt(n_outputs))
        shared = sums * _reflected_share(n_outputs)
    for output in range(n_outputs - 1, -1, -1):
        if output < max(n_outputs - 1, 1):
            sums = _coordinate(flag, output + 1, prefilter) * units + shared
        if job.encoding.has_two_values:
            means = load_mean(lanes, vector, output)
            sums = count_high_values(sums, sizes, means) * Y_RANGE - sizes * means
        simd.store(lanes.other_sums, output * LANES, sums)
    return LeftSide(sizes, sums)


@inlined
def _coordinate(flag: int, plane: int, prefilter: Prefilter) -> Vector:
    pair = simd.load(prefilter.points[unsigned(plane >> 1)], flag * LANES)
    return simd.to_float((pair << (16 * (~plane & 1))) >> 16)


@inlined
def _reflected_share(n_outputs: int) -> float:
    return 1 / (1 + math.sqrt(n_outputs)) if n_outputs > 1 else 0.0


@inlined
def fit_circles(
    job: Job, lanes: Lanes, vector: int, n_samples: int, table: Float32s, prefilter: Prefilter
) -> None:
    """Fit one vector's circles and moves to its lanes' best gains so far."""
    at = vector * LANES
    sizes, min_gains = simd.load(lanes.sizes, at), simd.load(lanes.gains, at) * TIE_MARGIN
    # The scale is the largest at which the circle and every possible point fit _MAX_DISTANCE.
    farthest = 2 * simd.load(prefilter.max_sums, at) / simd.square_root(min_gains)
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
    simd.store(prefilter.origins, at, (0 - radius) & 0xFFFF)
    simd.store(prefilter.count_scales, at, count_scale)
    simd.store(prefilter.residual_units, at, 1 / scale)
    is_blurred = stretch > _SHARP_STRETCH
    if job.encoding.has_two_values:  # A point need only be nearest to the right sum.
        is_blurred = is_blurred & (3 * _SAFETY * simd.square_root(sizes) > scale * Y_RANGE)
    prefilter.is_sharp[vector] = not simd.movemask(is_blurred & (sizes > 0))
    for plane in range(max(len(table) - 1, 2)):
        moves = prefilter.moves[vector, plane >> 1, : n_samples * LANES]
        share = _reflected_share(len(table) - 1) if plane else 0.0
        _write_moves(table, plane, share, scale if plane else count_scale, moves)


@inlined
def _write_moves(table: Float32s, plane: int, share: float, scale: Vector, moves: Int32s) -> None:
    """Write one coordinate: a plane of the table, less a `share` of the last."""
    own, last, is_upper = table[unsigned(plane)], table[unsigned(len(table) - 1)], plane & 1
    running, written = simd.splat(0.0), simd.splat(0)
    for at in range(0, len(moves), LANES):
        # Rounding the running sum makes every scan end at the top of the circle.
        running = running + (simd.load(own, at) - simd.load(last, at) * share)
        rounded = simd.truncate(running * scale)
        move, written = rounded - written, rounded
        simd.store(moves, at, simd.load(moves, at) | (move << 16) if is_upper else move & 0xFFFF)


@inlined
def fill_flags(group: Group, is_set: bool, prefilter: Prefilter) -> None:
    """Set or clear all of a group's flags."""
    flags = prefilter.flags.view(np.int32)
    for first in range(0, quotient(first_flag(group, len(group.ready)) + 1, 2), 2 * LANES):
        simd.store(flags, first, simd.splat(-is_set))
        simd.store(flags, first + LANES, simd.splat(-is_set))
        memory_barrier()


@kernel
def flag_promising_blocks(
    group: Group, offsets: UInt16s, vector: int, prefilter: Prefilter
) -> None:
    """Flag the blocks in which the point of some lane of a vector leaves its circle."""
    fill_flags(group, False, prefilter)
    if len(prefilter.points) == 1:  # A constant gets its own lean loop.
        _follow_scans(group, offsets, vector, 1, prefilter)
    else:
        _follow_scans(group, offsets, vector, len(prefilter.points), prefilter)


@inlined
def _follow_scans(
    group: Group, offsets: UInt16s, vector: int, n_pairs: int, prefilter: Prefilter
) -> None:
    """Take two scans at a time, so that an addition need not wait for the one before."""
    origins, limits = (
        simd.load(prefilter.origins, vector * LANES),
        simd.load(prefilter.limits, vector * LANES),
    )
    shared = _Shared(offsets, prefilter.moves[vector], n_pairs, limits)
    for index in range(0, len(group.ready), 2):
        one, other = (
            _start_scan(group, index, shared, prefilter),
            _start_scan(group, index + 1, shared, prefilter),
        )
        one_point = other_point = origins
        n_both = min(one.n_blocks, other.n_blocks)
        for block in range(n_both):
            one_point = _follow_block(one, block, one_point, shared, prefilter)
            other_point = _follow_block(other, block, other_point, shared, prefilter)
        longer, point = (one, one_point) if one.n_blocks > n_both else (other, other_point)
        for block in range(n_both, longer.n_blocks):
            point = _follow_block(longer, block, point, shared, prefilter)


@inlined
def _start_scan(group: Group, index: int, shared: _Shared, prefilter: Prefilter) -> _Scan:
    """Beyond the group's last scan, there is one without blocks."""
    if index == len(group.ready):
        return _Scan(signed(0), signed(0), signed(0))
    info, first = group.ready[unsigned(index)], first_flag(group, index)
    for pair in range(1, shared.n_pairs):
        simd.store(prefilter.points[unsigned(pair)], first * LANES, simd.splat(0))
    return _Scan(info.start, first, signed(info.n_blocks))


@inlined
def _follow_block(
    scan: _Scan, number: int, point: Vector, shared: _Shared, prefilter: Prefilter
) -> Vector:
    """Flag one block, and return where the first pair ends. The others are kept in `points`."""
    block, flag = (
        unchecked_slice(shared.offsets, scan.start + number * BLOCK, BLOCK),
        scan.first_flag + number,
    )
    distances = local_array(np.int32, BLOCK_LANES)
    simd.store(prefilter.points[0], flag * LANES, point)
    for i in range(BLOCK):
        point = simd.add_pairs(point, load_at(shared.moves[0], block[i]))
        simd.store(distances, i * LANES, simd.squared_norm(point))
    for pair in range(1, shared.n_pairs):
        points = unchecked_slice(prefilter.points[unsigned(pair)], flag * LANES, 2 * LANES)
        further = simd.load(points, 0)
        for i in range(BLOCK):
            further = simd.add_pairs(further, load_at(shared.moves[unsigned(pair)], block[i]))
            simd.add_to(distances, i * LANES, simd.squared_norm(further))
        if number + 1 < scan.n_blocks:
            simd.store(points, LANES, further)
    farthest = simd.load(distances, 0)
    for i in range(1, BLOCK):
        farthest = simd.maximum(simd.load(distances, i * LANES), farthest)
    prefilter.flags[unsigned(flag)] = simd.movemask(farthest > shared.limits)
    return point
