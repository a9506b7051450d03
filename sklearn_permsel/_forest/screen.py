"""A 16-bit test that tells the lane search which candidates might beat a lane's best.

With u = c - N/2, a cut beats the gain g if D**2 / g + u**2 > (N/2)**2. As rows go left, the
point (D / sqrt(g), u) walks from the bottom of that circle to its top, and the candidate
matters only if the walk leaves the circle. That takes three instructions a row: add the
step, square the distance, keep the largest.
"""

import numpy as np
from numpy.typing import NDArray

from .criterion import TIE_MARGIN, larger
from .jit import inlined, kernel
from .simd import (
    LANES,
    WIDE_LANES,
    Vector,
    add_points,
    as_written,
    lane_bits,
    load,
    load_wide,
    repeat,
    square_root,
    squared_norm,
    store,
    to_float,
    truncate,
    where,
)
from .workspace import LEG, LaneState, Screen

_RADIUS = 10_000
_LONGEST_STEP = 22_000  # Leaves the circle from anywhere in it, and cannot overflow.
MAX_LANE_DRAWS = _RADIUS // 2
# Rounding moves a walk by about 3e-5 * sqrt(N) of its distance to the circle (one standard
# deviation). The circle is drawn seven of those too small.
_SAFETY = 2e-4
_NEVER, _ALWAYS = 2**31 - 1, -1


@kernel
def rescale_steps(
    centred: NDArray[np.int32],
    rows: NDArray[np.uint32],
    lanes: LaneState,
    vector: int,
    screen: Screen,
) -> None:
    """Fit one vector's steps to its lanes' best gains so far."""
    at = (vector * LANES,)
    draws, gains = load(lanes.draws, at), load(lanes.gains, at)
    half_stride = truncate(_RADIUS / to_float(draws))
    radius, stride = half_stride * draws, half_stride * 2
    scale = to_float(stride) * (1 + _SAFETY * square_root(to_float(draws))) / square_root(gains)
    fits = repeat(1.0) > scale  # False without a gain yet, or with one of next to zero.
    scale = where(fits, scale, 0.0)
    limits = where(fits, radius * radius, _ALWAYS)
    store(screen.limits, at, where(gains * TIE_MARGIN > load(lanes.ceilings, at), _NEVER, limits))
    store(screen.gains, at, gains)
    store(screen.tied, at, repeat(-1))
    store(screen.origins, at, (0 - radius) & 0xFFFF)

    steps, half = screen.steps[vector // 2], vector % 2 * LANES
    running = written = repeat(0)
    for place in range(len(rows)):
        row = rows[place]
        running = running + load(centred, (row, LANES))
        position = truncate(to_float(running) * scale)
        step, written = _clip(position - written), position
        store(steps, (row * WIDE_LANES + half,), (step << 16) | (load(centred, (row, 0)) * stride))
    screen.debts[vector] = 0


@inlined
def _clip(steps: Vector) -> Vector:
    steps = where(steps > _LONGEST_STEP, _LONGEST_STEP, steps)
    return where(steps > -_LONGEST_STEP, steps, -_LONGEST_STEP)


@inlined
def lanes_worth_a_look(screen: Screen, wide_vector: int, rows: NDArray[np.uint16]) -> int:
    """Return a bit for each lane whose walk along `rows` leaves its circle."""
    at, steps = (wide_vector * WIDE_LANES,), screen.steps[wide_vector]
    points = load_wide(screen.origins, at)
    farthest = points & 0
    n_rows = len(rows) - 1  # The last only closes the list.
    n_full_legs = n_rows // LEG
    for leg in range(n_full_legs + 1):
        peak, first = points & 0, leg * LEG
        if leg < n_full_legs:  # A constant length lets LLVM unroll the loop.
            for place in range(LEG):
                points, peak = _walk(points, peak, steps, rows[np.uint64(first + place)])
        else:
            for place in range(first, n_rows):
                points, peak = _walk(points, peak, steps, rows[np.uint64(place)])
        store(screen.peaks, (leg, 0), peak)
        farthest = larger(peak, farthest)
    store(screen.reached, at, farthest)
    unless_tied = where(farthest == load_wide(screen.tied, at), -1, farthest)
    return lane_bits(unless_tied > load_wide(screen.limits, at))


@inlined
def leg_is_outside(screen: Screen, vector: int, leg: int) -> bool:
    """Tell whether the latest walk left the circle during one leg, in any lane of a vector."""
    peaks = load(screen.peaks, (leg, vector % 2 * LANES))
    return lane_bits(peaks > load(screen.limits, (vector * LANES,))) != 0


@inlined
def note_ties(screen: Screen, vector: int, highest: Vector) -> None:
    """After an exact scan, remember the walks that left the circle by rounding alone.

    In a small node many candidates cut off the same rows as the best one. They all reach
    the very same point, so one exact scan answers for them. `highest` is its largest gain
    anywhere, even between equal values.
    """
    at = (vector * LANES,)
    reached = load(screen.reached, at)
    has_not_won = load(screen.gains, at) * TIE_MARGIN > highest
    is_tie = (reached > load(screen.limits, at)) & has_not_won
    tied = load(screen.tied, at)
    as_written()
    store(screen.tied, at, where(is_tie, reached, tied))
    screen.debts[vector] += 1


@inlined
def _walk(
    points: Vector, farthest: Vector, steps: NDArray[np.int32], row: int
) -> tuple[Vector, Vector]:
    points = add_points(points, load_wide(steps, (row * WIDE_LANES,)))
    return points, larger(squared_norm(points), farthest)
