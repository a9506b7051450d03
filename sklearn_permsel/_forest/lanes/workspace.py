"""The arrays that the lanes write to.

A *place* numbers the rows that any of the trees drew. A *line* prepares one way through a column
for all the lanes, and a *route* describes a line in use. A line's *entries* point at places or
cells, scaled so that the CPU can use them as addresses without multiplying.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

WORD = 64  # Places in one word of a set of places.
BATCH = 32  # Routes that are ready at one time.

MAX_SORTED_ROWS = 5_000
LEG = 8  # Entries that the screen answers for together.
GROUP_FLAGS = 256  # Legs that are flagged before any is scored. Their points stay in the cache.
HALF_FLAGS = 1024 + WORD  # Room for the legs of the longest line.

MAX_CELL_ROWS = 2**18
MAX_CELLS = 2**14  # Keeps every entry within 16 bits.
FILLED_AT_ONCE = 4  # Routes whose cells are filled in one pass.
CELL_DRAWS = 128  # A cell closes at this load, and no row has more, so its draws fit a byte.
PLANES = CELL_DRAWS.bit_length()

Route = Any
"""Annotation for one record of dtype `ROUTE`."""

ROUTE = np.dtype(
    [
        ("start", np.int64),  # In `Lines.entries`.
        ("size", np.int32),  # In legs, or in cells.
        ("line", np.uint32),
        ("way", np.uint32),
        ("column", np.uint32),
        ("has_ties", np.bool_),
        ("has_few_cuts", np.bool_),  # So that most legs hold none.
    ],
    align=True,
)


class Places(NamedTuple):
    """The drawn rows."""

    bags: NDArray[np.uint32]  # `Workspace.bags`
    n_drawn: NDArray[np.int64]  # One element.
    rows: NDArray[np.uint32]  # The drawn ones in order, then the others.
    loads: NDArray[np.uint8]  # The most draws of a place in any bag.
    draws: NDArray[np.uint8]  # (bags, places)
    planes: NDArray[np.int64]  # (bags, PLANES, words): for each bit of `draws`, who has it set.
    n_planes: NDArray[np.int64]  # One element.
    bins: NDArray[np.uint8]  # (columns or 1, places): a cache.
    keys: NDArray[np.int32]  # The column in each line of `bins`, or -1.


class Stacks(NamedTuple):
    """Each tree's nodes that wait for a lane. The node in a lane lies just above its stack."""

    heights: NDArray[np.int64]
    nodes: NDArray[np.uint32]  # (slots, levels)
    members: NDArray[np.int64]  # (slots, levels, words): each node's set of places.


class Lanes(NamedTuple):
    """The nodes being searched, one element a lane."""

    slots: NDArray[np.uint32]
    seats: NDArray[np.int32]  # (vectors, places * LANES): see `seats.py`.
    members: NDArray[np.int32]  # (vectors, half words * LANES)
    draws: NDArray[np.float32]  # Zero in an idle lane.
    gains: NDArray[np.float32]
    ways: NDArray[np.int32]
    cuts: NDArray[np.int32]  # During the sorted search, steps of the walk.


class Lines(NamedTuple):
    """A cache of lines: each holds the sorted places, or each place's cell."""

    keeps_all: bool  # Otherwise there is one line for each route.
    width: int
    entries: NDArray[np.uint16]  # Line after line.
    lengths: NDArray[np.int32]
    keys: NDArray[np.int32]  # What each line holds, or -1.
    routes: NDArray[np.void]  # The current batch.


class Tables(NamedTuple):
    """For scoring legs."""

    n_outputs: int
    centred: NDArray[np.float32]  # (vectors, places * (1 + outputs) * LANES): draws, then values.
    reaches: NDArray[np.float32]  # One a lane: the largest centred sum that a cut could have.
    heights: NDArray[np.float32]  # One a lane: the mean, above the lowest response.
    others: NDArray[np.float32]  # (outputs + LEG) * LANES, for `legs.Left`.
    marks: NDArray[np.int32]  # A vector for each step of a leg; then as many of NO_CUT.


class Screen(NamedTuple):
    """For the 16-bit screen, which takes vectors in pairs."""

    has_two_values: bool  # Of the response.
    steps: NDArray[np.int32]  # (pairs, places * WIDE_LANES)
    origins: NDArray[np.int32]  # One a lane.
    limits: NDArray[np.int32]  # The squared radius.
    strides: NDArray[np.float32]  # What one draw adds to u.
    units: NDArray[np.float32]  # The centred sum that one unit of x stands for.
    is_sharp: NDArray[np.bool_]  # One a vector: whether its points are as good as exact sums.
    has_cut: NDArray[np.uint8]  # (BATCH, legs), for the routes with few cuts.
    points: NDArray[np.int32]  # (flags * WIDE_LANES): where each leg starts.
    flags: NDArray[np.uint8]  # HALF_FLAGS for each vector of a pair: may a leg improve a lane?


class SortedScratch(NamedTuple):
    """For the search along sorted places."""

    entries: NDArray[np.uint16]  # (2, rows): the entry of each of `RowOrder.holders`.
    tables: Tables
    screen: Screen


class CellScratch(NamedTuple):
    """For the search by sums per cell."""

    sums: NDArray[np.int32]  # FILLED_AT_ONCE * MAX_CELLS * LANES. All zero between passes.
    marks: NDArray[np.int32]  # (lines, cells): the mark of the cut after each cell.
    loads: NDArray[np.uint32]  # One a bin.


class LaneWorkspace(NamedTuple):
    """Everything that the lanes write to, besides the trees. A job uses one of the last two."""

    places: Places
    stacks: Stacks
    lanes: Lanes
    lines: Lines
    sorted: SortedScratch | None
    cells: CellScratch | None
