"""The rows that any of the trees drew, numbered without gaps so that no pass meets the others."""

import numpy as np
from numpy.typing import NDArray

from ..jit import inlined, kernel, signed
from ..machine import as_written, count_ones, leading_zeros
from .workspace import CELL_DRAWS, MAX_CELLS, WORD, Places


@kernel
def number_places(places: Places) -> bool:
    """Start on new bags, and tell whether they are light enough for the lanes."""
    bags, n_rows, n_drawn, total, highest = places.bags, places.bags.shape[1], 0, 0, 0
    for row in range(n_rows):
        load = 0
        for bag in range(len(bags)):
            load = max(load, bags[bag, row])
        place = np.uint64(n_drawn if load else n_rows - 1 - (row - n_drawn))
        places.rows[place], places.loads[place] = row, load
        n_drawn, total, highest = n_drawn + (load > 0), total + load, max(highest, load)
    if highest > CELL_DRAWS or total >= (MAX_CELLS - 256) * CELL_DRAWS:
        return False
    places.n_drawn[0], places.n_planes[0] = n_drawn, 64 - leading_zeros(highest)
    for bag in range(len(bags)):
        _slice_draws(bag, places)
    for line in range(len(places.keys)):
        places.keys[line] = -1
    return True


@inlined
def _slice_draws(bag: int, places: Places) -> None:
    draws = places.draws[bag]
    for place in range(places.bags.shape[1]):
        draws[place] = places.bags[bag, places.rows[place]]
    for word in range(count_words(places)):
        for plane in range(places.n_planes[0]):
            bits = 0
            for bit in range(WORD):
                bits |= signed(draws[np.uint64(word * WORD + bit)] >> plane & 1) << bit
            places.planes[bag, plane, word] = bits


@inlined
def bag_of(places: Places, slot: int) -> np.uint64:
    """Return the number of a tree's bag."""
    return np.uint64(min(slot, len(places.bags) - 1))


@inlined
def count_draws(members: NDArray[np.int64], bag: np.uint64, places: Places) -> int:
    """Add up the draws of a set."""
    draws = 0
    for plane in range(places.n_planes[0]):
        bits, count = places.planes[bag, plane], 0
        for word in range(count_words(places)):
            count += count_ones(members[word] & bits[word])
        draws += count << plane
    return draws


@inlined
def count_words(places: Places) -> int:
    """Return the length of a set of places."""
    return (places.n_drawn[0] + WORD - 1) >> 6


@inlined
def place_bins(bins: NDArray[np.uint8], column: int, places: Places) -> np.uint64:
    """Put a column into `places.bins`, and return its line. The next call may overwrite it."""
    line = np.uint64(column if len(places.keys) > 1 else 0)
    placed, source = places.bins[line], bins[np.uint64(column)]
    if places.keys[line] != signed(column):
        places.keys[line] = column
        for first in range(0, places.n_drawn[0], 8):
            for place in range(8):
                placed[np.uint64(first + place)] = source[places.rows[np.uint64(first + place)]]
                as_written()
    return line
