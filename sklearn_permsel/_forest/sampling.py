"""Bootstrap samples and candidates.

Each random number depends only on its tree's seed and its own index, never on earlier numbers.
"""

from typing import Any, NamedTuple

import numpy as np

from ._compiler import inlined, kernel, signed, unsigned
from .arrays import Floats, Indices, Records, UInt32s
from .columns import Columns

# The streams of a tree's seed.
BOOTSTRAP_STREAM, CANDIDATE_STREAM, VOTE_STREAM, PERMUTATION_STREAM = range(4)

_PROGRESS = np.dtype(
    [
        ("stream", np.uint64),
        ("n_drawn", np.int64),
        ("n_numeric_scans", np.int64),
        ("n_category_scans", np.int64),
    ]
)


class BootstrapSampler(NamedTuple):
    """The chances of the training rows: one set for a bag that all forests share, or one each."""

    rows: UInt32s  # (training rows,)
    cumulative: Floats  # (bags, training rows), ending at 1.
    guide: UInt32s  # The same shape: where k / len(rows) falls in `cumulative`.
    n_draws: int  # At most the number of training rows.
    with_replacement: bool


class Candidates(NamedTuple):
    """The columns drawn so far for one node, and their scans."""

    pool: UInt32s  # (columns,): 0, 1, 2, ... between nodes.
    columns: UInt32s  # (mtry,), in the order of the draw.
    numeric_scans: UInt32s
    category_scans: UInt32s
    progress: Records  # One record of `_PROGRESS`.


def make_sampler(
    rows: Indices, weights: Floats | None, n_draws: int, with_replacement: bool
) -> BootstrapSampler:
    """Prepare to draw from `rows`, given weights of shape (bags, all rows)."""
    cumulative = np.cumsum(np.ones((1, len(rows))) if weights is None else weights[:, rows], axis=1)
    cumulative /= cumulative[:, -1:]
    points = np.arange(len(rows)) / len(rows)
    guide = [np.searchsorted(own, points, side="right").astype(np.uint32) for own in cumulative]
    chances = np.ascontiguousarray(cumulative), np.array(guide)
    return BootstrapSampler(rows.astype(np.uint32), *chances, int(n_draws), bool(with_replacement))


def allocate_candidates(n_columns: int, mtry: int) -> Candidates:
    columns, numeric, category = (np.empty(n, np.uint32) for n in (mtry, 2 * mtry, mtry))
    pool = np.arange(n_columns, dtype=np.uint32)
    return Candidates(pool, columns, numeric, category, np.zeros(1, _PROGRESS))


@inlined
def random_bits(stream: int, index: int) -> int:
    """Return output number `index` of SplitMix64, as uint64. It can also seed a further stream."""
    bits = stream + unsigned(index + 1) * unsigned(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> unsigned(30))) * unsigned(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> unsigned(27))) * unsigned(0x94D049BB133111EB)
    return bits ^ (bits >> unsigned(31))


@inlined
def random_below(stream: int, index: int, bound: int) -> int:
    """Draw from 0 to `bound` - 1, where `bound` is at most 2**24."""
    return ((random_bits(stream, index) >> unsigned(24)) * unsigned(bound)) >> unsigned(40)


@inlined
def _random_fraction(stream: int, index: int) -> float:
    return signed(random_bits(stream, index) >> unsigned(16)) * 2.0**-48


@kernel
def draw_bag(sampler: BootstrapSampler, bag: int, seed: int, counts: UInt32s, sums: Floats) -> None:
    """Write to `counts` (all rows,) how often each is drawn. `sums` is for scratch."""
    cumulative, guide = sampler.cumulative[bag], sampler.guide[bag]
    stream = random_bits(seed, BOOTSTRAP_STREAM)
    for row in range(len(counts)):
        counts[row] = 0
    if not sampler.with_replacement:
        _draw_distinct_rows(sampler, cumulative, stream, counts, sums)
        return
    for draw in range(sampler.n_draws):
        point = _random_fraction(stream, draw)
        pick = guide[np.uint32(point * len(guide))]
        while cumulative[pick] <= point:
            pick = np.uint32(pick + 1)
        counts[sampler.rows[pick]] += 1


@inlined
def _draw_distinct_rows(
    sampler: BootstrapSampler, cumulative: Floats, stream: int, counts: UInt32s, sums: Floats
) -> None:
    """Draw each row by its chance among those that are left.

    `sums` is a binary heap: the rows' chances, and before them sums[i] = sums[2i] + sums[2i + 1].
    """
    n_rows = len(cumulative)
    for i in range(n_rows):
        sums[n_rows + i] = cumulative[i] - (cumulative[i - 1] if i else 0.0)
    for i in range(n_rows - 1, 0, -1):
        sums[i] = sums[2 * i] + sums[2 * i + 1]
    for draw in range(sampler.n_draws):
        point, i = _random_fraction(stream, draw) * sums[1], 1
        while i < n_rows:
            goes_right = (point >= sums[2 * i]) & (sums[2 * i + 1] > 0)
            point, i = point - goes_right * sums[2 * i], 2 * i + goes_right
        counts[sampler.rows[i - n_rows]] |= sums[i] > 0  # Only rows without a chance may be left.
        sums[i] = 0
        while i > 1:
            i >>= 1
            sums[i] = sums[2 * i] + sums[2 * i + 1]


@inlined
def bag_of(forest: int, n_bags: int) -> int:
    """Return the number of a forest's bag: its own, or the one that all share."""
    return unsigned(min(forest, n_bags - 1))


@inlined
def start_candidates(seed: int, candidate_set: int, candidates: Candidates) -> None:
    """Put back the last node's columns, and begin the tree's draw number `candidate_set`."""
    progress = candidates.progress[0]
    for i in range(progress.n_drawn):
        candidates.pool[candidates.columns[i]] = candidates.columns[i]
    progress.stream = random_bits(random_bits(seed, CANDIDATE_STREAM), candidate_set)
    progress.n_drawn = progress.n_numeric_scans = progress.n_category_scans = 0


@kernel
def draw_candidates(columns: Columns, n_more: int, candidates: Candidates) -> None:
    """Draw `n_more` further columns without replacement, up to mtry, and list their scans."""
    progress, pool, stream = candidates.progress[0], candidates.pool, candidates.progress[0].stream
    n_numeric, n_category = progress.n_numeric_scans, progress.n_category_scans
    first, stop = progress.n_drawn, min(progress.n_drawn + n_more, len(candidates.columns))
    for at in range(unsigned(first), unsigned(stop)):  # On its own, this loop is vectorised.
        candidates.columns[at] = at + random_below(stream, signed(at), len(pool) - signed(at))
    for at in range(unsigned(first), unsigned(stop)):
        pick = candidates.columns[at]
        candidates.columns[at], pool[pick] = pool[pick], pool[at]
    for candidate in range(first, stop):
        column = candidates.columns[unsigned(candidate)]
        if columns.is_category[column]:
            candidates.category_scans[unsigned(n_category)] = make_scan(candidate, 0)
            n_category += 1
            continue
        candidates.numeric_scans[unsigned(n_numeric)] = make_scan(candidate, 0)
        n_numeric += 1
        if columns.has_missing[column]:
            candidates.numeric_scans[unsigned(n_numeric)] = make_scan(candidate, 1)
            n_numeric += 1
    progress.n_drawn = stop
    progress.n_numeric_scans, progress.n_category_scans = n_numeric, n_category


# A scan is one integer: the candidate's number in the draw, above a bit for the side of the
# missing values. So scans sort in the order of the draw.


@inlined
def make_scan(candidate: int, missing_go_to_left: int) -> int:
    """Return one of a candidate's scans."""
    return (candidate << 1) | missing_go_to_left


@inlined
def column_of(scan: Any, candidates: Candidates) -> Any:
    """Return the column that a scan goes through."""
    return candidates.columns[unsigned(scan >> 1)]


@inlined
def missing_go_to_left(scan: Any) -> Any:
    """Return 1 if a scan takes the missing values first, and 0 if last."""
    return scan & 1
