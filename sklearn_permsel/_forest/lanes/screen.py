"""A 16-bit test that tells which legs of a candidate might beat a lane's best.

With u = c - N/2, a cut beats the gain g if D**2 / g + u**2 > (N/2)**2. As rows go left, the
point (D / sqrt(g), u) walks from the bottom of that circle to its top, and a leg matters only
if it leaves the circle. That takes three instructions a row: add the step, square the
distance, keep the largest.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..criterion import larger
from ..jit import NO, YES, inlined, kernel
from ..machine import part
from ..simd import (
    LANES,
    WIDE_LANES,
    Vector,
    add_points,
    lane_bits,
    load,
    repeat,
    squared_norm,
    store,
)
from .workspace import HALF_FLAGS, LEG, Screen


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
