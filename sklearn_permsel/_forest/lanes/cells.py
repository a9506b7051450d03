"""Each candidate's places, grouped into cells: a bin, or part of a full one, in ascending order."""

import numpy as np
from numpy.typing import NDArray

from ..criterion import NO_CUT, mark_of
from ..jit import inlined, kernel
from ..machine import load_word, part
from ..simd import LANES
from .places import count_words
from .workspace import CELL_DRAWS, WORD, Places

_ENTRIES_PER_CELL = LANES // 2


@kernel
def group_into_cells(
    bins: NDArray[np.uint8],
    wrap: int,
    places: Places,
    loads: NDArray[np.uint32],
    entries: NDArray[np.uint16],
    marks: NDArray[np.int32],
) -> int:
    """Write each place's entry and each cell's mark; return the number of cells."""
    bins = part(bins, 0, count_words(places) * WORD)  # Places beyond the drawn ones add nothing.
    _add_up_loads(bins, places.loads, loads)
    n_cells = fullest = 0
    for cut in range(len(loads)):
        load = loads[np.uint8(cut - wrap)]
        n_cells, fullest = cut + 1 if load else n_cells, max(fullest, load)
    if fullest > 255:
        return _share_out(bins, wrap, places.loads, loads, entries, marks)
    for cut in range(n_cells):
        marks[cut] = mark_of(cut)
    for place in range(len(bins)):
        entries[place] = np.uint8(bins[place] + wrap) * _ENTRIES_PER_CELL
    return n_cells


@inlined
def _add_up_loads(
    bins: NDArray[np.uint8], place_loads: NDArray[np.uint8], bin_loads: NDArray[np.uint32]
) -> None:
    for bin_index in range(len(bin_loads)):
        bin_loads[bin_index] = 0
    for first in range(0, len(bins), 8):
        word = load_word(bins, first)  # All the reads, then all the writes: see `jit.py`.
        for place in range(8):
            bin_loads[np.uint8(word >> 8 * place)] += place_loads[np.uint64(first + place)]


@inlined
def _share_out(
    bins: NDArray[np.uint8],
    wrap: int,
    place_loads: NDArray[np.uint8],
    cursors: NDArray[np.uint32],
    entries: NDArray[np.uint16],
    marks: NDArray[np.int32],
) -> int:
    """Give each bin as many cells as its load needs. At first `cursors` holds those loads."""
    n_cells = 0
    for cut in range(len(cursors)):
        bin_index = np.uint8(cut - wrap)
        first, n_cells = n_cells, n_cells + (cursors[bin_index] + CELL_DRAWS - 1) // CELL_DRAWS
        cursors[bin_index] = first * CELL_DRAWS
        for cell in range(first, n_cells):
            marks[cell] = mark_of(cut) if cell == n_cells - 1 else NO_CUT
    for place in range(len(bins)):
        cursor = cursors[bins[place]]
        entries[place] = cursor // CELL_DRAWS * _ENTRIES_PER_CELL
        cursors[bins[place]] = cursor + place_loads[place]
    return n_cells
