"""A 16-bit test that tells which legs of a candidate might beat a lane's best.

With u = c - N/2, a cut beats the gain g if D**2 / g + u**2 > (N/2)**2. As rows go left, the
point (D / sqrt(g), u) walks from the bottom of that circle to its top, and a leg matters only
if it leaves the circle. That takes three instructions a row: add the step, square the
distance, keep the largest.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..criterion import TIE_MARGIN, larger
from ..jit import NO, YES, inlined, kernel
from ..simd import (
    LANES,
    WIDE_LANES,
    Vector,
    add_points,
    lane_bits,
    load,
    part,
    repeat,
    square_root,
    squared_norm,
    store,
    to_float,
    truncate,
    where,
)
from .seats import FULL_RANGE
from .workspace import HALF_FLAGS, LEG, Lanes, Screen, Tables

# The circle is so small that even a perfect cut stays within this distance, and int16 holds it.
_REACH = 30_000
# Rounding moves a walk by about 0.16 * sqrt(N) / radius of its distance to the circle (one
# standard deviation). The steps are made five of those too long, but at most by a twentieth.
_SAFETY, _MAX_STRETCH = 0.8, 0.05
_SHARP_STRETCH = 1.25e-3  # Up to here, a gain from the walk's point is right to 0.05%.
_NEVER, _ALWAYS = 2**31 - 1, -1


@inlined
def draw_circles(tables: Tables, n_places: int, lanes: Lanes, vector: int, screen: Screen) -> None:
    """Fit one vector's circles and steps to its lanes' best gains so far."""
    at = (vector * LANES,)
    draws, bars = load(lanes.draws, at), load(lanes.gains, at) * TIE_MARGIN
    room = _REACH / larger(2 * load(tables.reaches, at) / square_root(bars), draws)
    half_stride = to_float(truncate(where((bars > 0) & (draws > 0), room, 0.0)))
    radius, stride = truncate(half_stride * draws), half_stride * 2
    stretch = _SAFETY * square_root(draws) / to_float(radius)
    fits = repeat(_MAX_STRETCH) > stretch  # False without a gain yet, or with one next to zero.
    scale = where(fits, stride * (1 + stretch) / square_root(bars), 0.0)
    store(screen.limits, at, where(draws > 0, where(fits, radius * radius, _ALWAYS), _NEVER))
    store(screen.origins, at, (0 - radius) & 0xFFFF)
    store(screen.strides, at, stride)
    store(screen.units, at, 1 / scale)
    is_blurred = stretch > _SHARP_STRETCH
    if screen.has_two_values:  # Then a point need only be nearest to the right count of each.
        is_blurred = is_blurred & (3 * _SAFETY * square_root(draws) > scale * FULL_RANGE)
    screen.is_sharp[vector] = not lane_bits(is_blurred & (draws > 0))
    steps = screen.steps[vector // 2, vector % 2 * LANES :]
    _write_steps(tables.centred[vector, : n_places * WIDE_LANES], scale, stride, steps)


@inlined
def _write_steps(
    table: NDArray[np.float32], scale: Vector, stride: Vector, steps: NDArray[np.int32]
) -> None:
    running, written = repeat(0.0), repeat(0)
    for cell in range(0, len(table), WIDE_LANES):
        # Rounding the running sum makes the walk end at the top of the circle.
        running = running + load(table, (cell + LANES,))
        position = truncate(running * scale)
        step, written = position - written, position
        store(steps, (cell,), (step << 16) | truncate(load(table, (cell,)) * stride))


@kernel
def screen_legs(
    routes: NDArray[np.void],
    leg_bits: int,
    entries: NDArray[np.uint16],
    has_cut: NDArray[np.uint8],
    vectors: range,
    screen: Screen,
) -> None:
    """Flag the legs that leave a lane's circle, for a pair of vectors or an odd one.

    Leg k of route r has flag number (r << leg_bits) + k.
    """
    low, high = (vectors.start * LANES,), (vectors.start * LANES + LANES,)
    origins = load(screen.origins, low), load(screen.origins, high)
    limits = load(screen.limits, low), load(screen.limits, high)
    steps, points, flags = screen.steps[vectors.start // 2], screen.points, screen.flags
    for position in range(len(routes)):
        route, first = routes[position], position << leg_bits
        walk = _Walk(
            part(entries, route.start, route.size * LEG),
            has_cut[position],
            part(points, first * WIDE_LANES, route.size * WIDE_LANES),
            part(flags, first, HALF_FLAGS + route.size),
        )
        # Each call gets its own loop, stripped down for its constants.
        if route.has_few_cuts:
            _follow(walk, steps, origins, limits, YES, YES)
        elif vectors.stop - vectors.start == 2:
            _follow(walk, steps, origins, limits, YES, NO)
        else:
            _follow(walk, steps, origins, limits, NO, NO)


class _Walk(NamedTuple):
    entries: NDArray[np.uint16]
    has_cut: NDArray[np.uint8]
    points: NDArray[np.int32]
    flags: NDArray[np.uint8]


@inlined
def _follow(
    walk: _Walk,
    steps: NDArray[np.int32],
    origins: tuple[Vector, Vector],
    limits: tuple[Vector, Vector],
    has_two: bool,
    has_few_cuts: bool,
) -> None:
    low, high = origins
    for leg in range(len(walk.entries) >> 3):
        far_low = far_high = repeat(0)
        if has_few_cuts and not walk.has_cut[leg]:
            for step in range(LEG):
                cell = walk.entries[np.uint64(leg * LEG + step)] * 2
                low = add_points(low, load(steps, (cell,)))
                high = add_points(high, load(steps, (cell + LANES,)))
            continue
        store(walk.points, (leg * WIDE_LANES,), low)
        store(walk.points, (leg * WIDE_LANES + LANES,), high)
        for step in range(LEG):
            cell = walk.entries[np.uint64(leg * LEG + step)] * 2
            low, far_low = _take_step(low, load(steps, (cell,)), far_low, step)
            if has_two:
                high, far_high = _take_step(high, load(steps, (cell + LANES,)), far_high, step)
        walk.flags[leg] = lane_bits(far_low > limits[0])
        if has_two:
            walk.flags[np.uint64(HALF_FLAGS + leg)] = lane_bits(far_high > limits[1])


@inlined
def _take_step(points: Vector, steps: Vector, farthest: Vector, step: int) -> tuple[Vector, Vector]:
    points = add_points(points, steps)
    return points, larger(squared_norm(points), farthest) if step else squared_norm(points)


@inlined
def sums_before(screen: Screen, tables: Tables, vector: int, flag: int) -> tuple[Vector, Vector]:
    """Read the left draws and centred sum off the point where a leg starts."""
    at, points = (vector * LANES,), load(screen.points, (flag * WIDE_LANES + (vector & 1) * LANES,))
    draws = to_float((points - load(screen.origins, at)) & 0xFFFF) / load(screen.strides, at)
    total = to_float(points >> 16) * load(screen.units, at)
    if screen.has_two_values:
        expected = draws * load(tables.heights, at)
        n_high = to_float(truncate((total + expected) * (1 / FULL_RANGE) + 0.5))
        total = n_high * FULL_RANGE - expected
    return draws, total
