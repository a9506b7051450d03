"""Random draws. Each depends only on its tree's seed and its place, never on earlier draws."""

import numpy as np
from numpy.typing import NDArray

from .features import Columns
from .jit import inlined, kernel, signed
from .job import Lottery
from .workspace import Candidates

# Streams of a tree's seed.
BAG_STREAM, CANDIDATE_STREAM, VOTE_STREAM, SHUFFLE_STREAM = map(signed, range(4))


@inlined
def random_bits(stream: np.uint64, place: int) -> np.uint64:
    """Return output number `place` of SplitMix64. It can also seed a further stream."""
    bits = stream + np.uint64(place + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def random_below(stream: np.uint64, place: int, bound: int) -> np.uint64:
    """Draw from 0 to `bound` - 1, where `bound` is at most 2**24."""
    return ((random_bits(stream, place) >> np.uint64(24)) * np.uint64(bound)) >> np.uint64(40)


@kernel
def draw_bag(lottery: Lottery, line: int, seed: np.uint64, draws: NDArray[np.uint32]) -> None:
    """Draw as many rows as the lottery has, with replacement, and count each row's draws."""
    cumulative, guide = lottery.cumulative[line], lottery.guide[line]
    stream = random_bits(seed, BAG_STREAM)
    for row in range(len(draws)):
        draws[row] = 0
    for draw in range(len(guide)):
        point = signed(random_bits(stream, draw) >> np.uint64(16)) * 2.0**-48
        ticket = guide[np.uint32(point * len(guide))]
        while cumulative[ticket] <= point:
            ticket = np.uint32(ticket + 1)
        draws[lottery.rows[ticket]] += 1


@inlined
def start_draw(seed: np.uint64, turn: int, candidates: Candidates) -> None:
    """Put back the columns of the last draw, and begin a tree's draw number `turn`."""
    progress = candidates.progress[0]
    for position in range(progress.n_drawn):
        candidates.pool[candidates.columns[position]] = candidates.columns[position]
    progress.stream = random_bits(random_bits(seed, CANDIDATE_STREAM), turn)
    progress.n_drawn = progress.n_ways = progress.n_categories = 0


@kernel
def draw_more(columns: Columns, count: int, candidates: Candidates) -> None:
    """Draw up to `count` more columns, without replacement, and list their ways to split."""
    progress, pool = candidates.progress[0], candidates.pool
    stream, n_ways, n_categories = progress.stream, progress.n_ways, progress.n_categories
    first, stop = progress.n_drawn, min(progress.n_drawn + count, len(candidates.columns))
    for position in range(first, stop):
        at = np.uint64(position)
        pick = at + random_below(stream, position, len(pool) - position)
        candidates.columns[at], pool[pick] = pool[pick], pool[at]
    for position in range(first, stop):
        column = candidates.columns[np.uint64(position)]
        if columns.is_category[column]:
            candidates.categories[np.uint64(n_categories)] = 2 * position
            n_categories += 1
            continue
        candidates.ways[np.uint64(n_ways)] = 2 * position
        n_ways += 1
        if columns.has_missing[column]:
            candidates.ways[np.uint64(n_ways)] = 2 * position + 1
            n_ways += 1
    progress.n_drawn, progress.n_ways, progress.n_categories = stop, n_ways, n_categories
