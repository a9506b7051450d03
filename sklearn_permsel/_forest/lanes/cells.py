"""Each candidate's places, grouped into cells: a bin, or part of a full one, in ascending order."""

import numpy as np
from numpy.typing import NDArray

from ..criterion import NO_CUT, mark_of
from ..jit import inlined, kernel
from ..simd import LANES, load_word, part
from .places import count_words
from .workspace import CELL_DRAWS, WORD, Places

ENTRIES_PER_CELL = LANES // 2


@kernel
def group_into_cells(
    bins: NDArray[np.uint8],
    wrap: int,
    places: Places,
    cursors: NDArray[np.uint32],
    entries: NDArray[np.uint16],
    marks: NDArray[np.int32],
) -> int:
    """Write each place's entry and each cell's mark; return the number of cells."""
    n_places = count_words(places) * WORD  # The places beyond the drawn ones have no load.
    _add_up_loads(part(bins, 0, n_places), places.loads, cursors)
    n_cells = fullest = 0
    for cut in range(len(cursors)):
        load = cursors[np.uint8(cut - wrap)]
        n_cells, fullest = cut + 1 if load else n_cells, max(fullest, load)
    if fullest > 255:
        return _share_out(part(bins, 0, places.count[0]), wrap, places.loads, cursors, entries, marks)
    for cut in range(n_cells):
        marks[cut] = mark_of(cut)
    for place in range(n_places):
        entries[place] = np.uint8(bins[place] + wrap) * ENTRIES_PER_CELL
    return n_cells


@inlined
def _add_up_loads(bins: NDArray[np.uint8], loads: NDArray[np.uint8], totals: NDArray[np.uint32]) -> None:
    for bin_index in range(len(totals)):
        totals[bin_index] = 0
    for first in range(0, len(bins), 8):
        word = load_word(bins, first)  # All the reads, then all the writes: see `jit.py`.
        for place in range(8):
            totals[np.uint8(word >> 8 * place)] += loads[np.uint64(first + place)]


@inlined
def _share_out(
    bins: NDArray[np.uint8],
    wrap: int,
    loads: NDArray[np.uint8],
    cursors: NDArray[np.uint32],
    entries: NDArray[np.uint16],
    marks: NDArray[np.int32],
) -> int:
    """Give each bin as many cells as its load, which `cursors` holds, needs."""
    n_cells = 0
    for cut in range(len(cursors)):
        bin_index = np.uint8(cut - wrap)
        first, n_cells = n_cells, n_cells + (cursors[bin_index] + CELL_DRAWS - 1) // CELL_DRAWS
        cursors[bin_index] = first * CELL_DRAWS
        for cell in range(first, n_cells):
            marks[cell] = mark_of(cut) if cell == n_cells - 1 else NO_CUT
    for place in range(len(bins)):
        cursor = cursors[bins[place]]
        entries[place], cursors[bins[place]] = cursor // CELL_DRAWS * ENTRIES_PER_CELL, cursor + loads[place]
    for place in range(len(bins), len(bins) + WORD - 1 & -WORD):
        entries[place] = 0
    return n_cells
