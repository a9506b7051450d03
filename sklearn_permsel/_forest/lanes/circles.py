"""The circles and steps that `screen.py` walks, and the way back from its points to sums."""

import numpy as np
from numpy.typing import NDArray

from ..criterion import TIE_MARGIN, larger
from ..jit import inlined
from ..simd import (
    LANES,
    WIDE_LANES,
    Vector,
    lane_bits,
    load,
    repeat,
    square_root,
    store,
    to_float,
    truncate,
    where,
)
from .seats import FULL_RANGE
from .workspace import Lanes, Screen, Tables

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
