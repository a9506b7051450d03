"""Scoring the flagged legs of some routes, for one vector of nodes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..jit import NO, YES, inlined, signed
from ..machine import as_written, leading_zeros, part, trailing_zeros
from ..simd import LANES, WIDE_LANES, Vector, bits_at_most, load, repeat, store
from .circles import sums_before
from .leaders import challenge, load_leaders, store_leaders
from .legs import Left, Walk, bin_at, score_leg, skip_leg
from .workspace import HALF_FLAGS, LEG, WORD, Lanes, Route, Screen, Tables


class Group(NamedTuple):
    """Routes whose legs are flagged together."""

    routes: NDArray[np.void]
    leg_bits: int  # Each route has 2**leg_bits flags.
    entries: NDArray[np.uint16]
    rows: NDArray[np.uint32]
    bins: NDArray[np.uint8]


@inlined
def walk_from(group: Group, route: Route, leg: int) -> Walk:
    """View a route from one of its legs on."""
    entries = part(group.entries, route.start + leg * LEG, (route.size - leg) * LEG + 1)
    return Walk(entries, group.rows, group.bins[route.column])


@inlined
def find_cuts(group: Group, has_cut: NDArray[np.uint8]) -> None:
    """For each route with few cuts, tell in which legs they lie."""
    for position in range(len(group.routes)):
        route, own = group.routes[position], has_cut[position]
        walk = walk_from(group, route, signed(0))
        upcoming = bin_at(walk, signed(0))
        for leg in range(route.size * route.has_few_cuts):
            first, upcoming = upcoming, bin_at(walk, leg * LEG + LEG)
            # The first leg is padded, and missing values may both start and end the last.
            own[leg] = (first != upcoming) | (leg == 0) | (leg == route.size - 1)


@inlined
def reset_flags(
    group: Group, has_cut: NDArray[np.uint8], is_screened: bool, flags: NDArray[np.uint8]
) -> None:
    """Clear the flags for the screen, or else flag every leg that may hold a cut."""
    n_words, words = (len(group.routes) << group.leg_bits) + 3 >> 2, flags.view(np.int32)
    for half in range(0, 2 * HALF_FLAGS, HALF_FLAGS):
        for first in range(0, n_words, WIDE_LANES):
            store(words, (half // 4 + first,), repeat(is_screened - 1))
            store(words, (half // 4 + first + LANES,), repeat(is_screened - 1))
            as_written()
        for position in range(0 if is_screened else len(group.routes)):
            route, first = group.routes[position], half + (position << group.leg_bits)
            for leg in range(route.size * route.has_few_cuts):
                flags[np.uint64(first + leg)] = has_cut[position, leg]
                as_written()


@inlined
def score_from_points(
    group: Group, vector: int, lanes: Lanes, tables: Tables, screen: Screen
) -> None:
    """Score the flagged legs alone, each from where the screen's walk stood."""
    table, half = tables.centred[vector], (vector & 1) * HALF_FLAGS
    draws, leaders = load(lanes.draws, (vector * LANES,)), load_leaders(lanes, vector)
    for first in range(0, len(group.routes) << group.leg_bits, WORD):
        flagged = ~bits_at_most(screen.flags, (half + first,), 0, 0)
        while flagged:
            flag, flagged = first + trailing_zeros(flagged), flagged & flagged - 1
            route = group.routes[np.uint64(flag >> group.leg_bits)]
            leg = flag & (1 << group.leg_bits) - 1
            left_draws, total = sums_before(screen, tables, vector, flag)
            walk, left = walk_from(group, route, leg), Left(left_draws, total, tables.others)
            best = _score(walk, table, tables.marks, left, draws, signed(1), route.has_ties)[0]
            leaders = challenge(leaders, route.way, leg * LEG, best)
    store_leaders(lanes, vector, leaders)


@inlined
def score_in_order(group: Group, vector: int, lanes: Lanes, tables: Tables, screen: Screen) -> None:
    """Follow each route up to its last flagged leg."""
    table, n_outputs = tables.centred[vector], tables.n_outputs
    draws, leaders = load(lanes.draws, (vector * LANES,)), load_leaders(lanes, vector)
    for position in range(len(group.routes)):
        route = group.routes[position]
        flags = part(
            screen.flags,
            (vector & 1) * HALF_FLAGS + (position << group.leg_bits),
            route.size + WORD,
        )
        left = Left(repeat(0.0), repeat(0.0), tables.others)
        for output in range(1, n_outputs):
            store(tables.others, (output * LANES,), repeat(0.0))
        for leg in range(_legs_to_follow(flags, signed(route.size))):
            walk = walk_from(group, route, leg)
            if flags[np.uint64(leg)]:
                best, left = _score(
                    walk, table, tables.marks, left, draws, n_outputs, route.has_ties
                )
                leaders = challenge(leaders, route.way, leg * LEG, best)
            elif n_outputs == 1:
                left = skip_leg(walk, table, left, signed(1))
            else:
                left = skip_leg(walk, table, left, n_outputs)
    store_leaders(lanes, vector, leaders)


@inlined
def _legs_to_follow(flags: NDArray[np.uint8], n_legs: int) -> int:
    count = 0
    for first in range(0, n_legs, WORD):
        flagged = ~bits_at_most(flags, (first,), 0, 0) << max(0, first + WORD - n_legs)
        count = min(n_legs, first + WORD) - leading_zeros(flagged) if flagged else count
    return count


@inlined
def _score(
    walk: Walk,
    table: NDArray[np.float32],
    marks: NDArray[np.int32],
    left: Left,
    draws: Vector,
    n_outputs: int,
    has_ties: bool,
) -> tuple[Vector, Left]:
    if n_outputs > 1:
        return score_leg(walk, table, marks, left, draws, n_outputs, YES)
    if has_ties:
        return score_leg(walk, table, marks, left, draws, signed(1), YES)
    return score_leg(walk, table, marks, left, draws, signed(1), NO)
