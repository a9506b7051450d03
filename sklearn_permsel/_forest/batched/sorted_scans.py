"""A scan as the list of samples in the order in which they go left.

X is sorted once a job. A scan's slot then holds a block of the empty sample, so that any list can
be read as whole blocks; the in-bag samples; and a row of the last bin, which closes the list. An
offset is a sample's number times LANES.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..._memory_limit import require_memory
from .._compiler import LANES, inlined, kernel, quotient, signed, simd, unsigned
from .._compiler.intrinsics import count_ones, memory_barrier, prefetch, unchecked_slice
from ..arrays import Indices, Int64s, UInt8s, UInt16s, UInt32s
from ..features import MISSING_BIN, BinnedFeatures, feature_chunks
from ..job import Job
from ..sampling import Candidates, column_of, missing_go_to_left
from .bitsets import WORD, stamp_of
from .scan_cache import ScanInfo, claim_scan, key_of

if TYPE_CHECKING:
    from .split_sorted import SortedScratch

BLOCK = 8
MAX_POSITIONS = 2**16 // LANES  # What an offset can reach.
MAX_SORTED_ROWS = 5_000
assert MAX_SORTED_ROWS + WORD <= MAX_POSITIONS

# For each choice among eight offsets, the order of their bytes that puts the chosen ones first.
_IS_LEFT_OUT = 1 - ((np.arange(256)[:, None] >> (np.arange(16) // 2)) & 1)
_CHOSEN_FIRST = np.argsort(_IS_LEFT_OUT, axis=1, kind="stable").astype(np.uint8)


class RowOrder(NamedTuple):
    """Each feature's rows by ascending bin.

    No split lies beyond the last bin, so one of its rows stands for it. With missing values, which
    can go to either side, a list runs: missing, present, one missing.
    """

    rows: UInt16s  # Feature after feature.
    ranges: Int64s  # (features, 3): start of the missing, start of the present, stop.
    shadow_holders: UInt16s  # (rows,): the row of a shadow that holds this row's value.


class SortedScan(NamedTuple):
    """A scan from some block on."""

    offsets: UInt16s  # Of each position.
    rows: UInt32s  # Of each sample.
    bins: UInt8s  # Of each row.


NO_ROW_ORDER = RowOrder(np.empty(0, np.uint16), np.empty((0, 3), np.int64), np.empty(0, np.uint16))


def sort_rows(features: BinnedFeatures, shadow_rows: Indices | None) -> RowOrder:
    """Order the rows of each feature. A shadow uses its feature's list."""
    bins = np.asarray(features.bins)
    n_features, n_rows = bins.shape
    chunks = feature_chunks(n_features, n_rows)
    last_bin = np.where(features.has_missing, MISSING_BIN, features.n_bins - 1).astype(np.uint8)
    n_missing, n_before_last = np.empty((2, n_features), np.int64)
    for chunk in chunks:
        n_missing[chunk] = (bins[chunk] == MISSING_BIN).sum(axis=1)
        n_before_last[chunk] = (bins[chunk] < last_bin[chunk, None]).sum(axis=1)
    lengths = n_missing + n_before_last + 1
    stops = np.cumsum(lengths)
    starts = stops - lengths

    require_memory(2 * stops[-1], "Sorting the features")
    rows = np.empty(stops[-1], np.uint16)
    for chunk in chunks:
        # Adding one wraps the missing bin round to zero.
        order = np.argsort(bins[chunk] + np.uint8(1), axis=1, kind="stable")
        order = np.hstack([order, order[:, :1]], dtype=np.uint16, casting="unsafe")
        is_kept = np.arange(n_rows + 1) < lengths[chunk, None]
        rows[starts[chunk][0] : stops[chunk][-1]] = order[is_kept]
    holders = np.arange(n_rows) if shadow_rows is None else np.argsort(shadow_rows)
    ranges = np.column_stack([starts, starts + n_missing, stops])
    return RowOrder(rows, ranges, holders.astype(np.uint16))


@inlined
def start_sorted_scans(order: RowOrder, scratch: "SortedScratch | None") -> None:
    """Start on new bags: find the offset that each row of a sorted list stands for."""
    if scratch is None:
        return
    offsets, n_rows = scratch.row_offsets, len(order.shadow_holders)
    for sample in range(n_rows):
        offsets[0, scratch.samples.rows[sample]] = sample * LANES
    for row in range(n_rows):
        offsets[1, row] = offsets[0, order.shadow_holders[row]]


@inlined
def prepare_scan(
    job: Job, scan: int, candidates: Candidates, index: int, scratch: "SortedScratch"
) -> None:
    """Make a scan ready, as `scratch.cache.ready[index]`."""
    samples, cache, n_rows = scratch.samples, scratch.cache, job.y.shape[1]
    info = cache.ready[unsigned(index)]
    if claim_scan(job, scan, candidates, index, samples, cache):
        is_shadow, ranges = _ranges_of(job, signed(info.column))
        first = ranges[unsigned(1 - missing_go_to_left(scan))]
        rows = unchecked_slice(job.lane_inputs.row_order.rows, first, ranges[2] - first)
        slot = unchecked_slice(cache.offsets, info.start, cache.width)
        for position in range(BLOCK):
            slot[position] = n_rows * LANES
        listed, offsets = unchecked_slice(slot, BLOCK, len(slot) - BLOCK), scratch.row_offsets
        length = _list_in_bag(rows, offsets[is_shadow], samples.n_samples[0], listed)
        cache.lengths[info.slot] = length
    length, n_bins = signed(cache.lengths[info.slot]), job.columns.n_bins[info.column]
    info.n_blocks = quotient(length + BLOCK - 1, BLOCK)
    info.start += BLOCK - (info.n_blocks * BLOCK - length)
    info.has_ties, info.has_few_bins = n_bins < n_rows, 4 * n_bins < info.n_blocks


@kernel
def _list_in_bag(rows: UInt16s, offsets: UInt16s, n_samples: int, listed: UInt16s) -> int:
    """List the offsets of the in-bag `rows`, and then of the last row; count all but that one."""
    n_rows, length = len(rows) - 1, 0
    for first in range(0, n_rows - 7, 8):
        for i in range(8):
            listed[unsigned(first + i)] = offsets[rows[unsigned(first + i)]]
            memory_barrier()
    for i in range(n_rows & -8, n_rows):
        listed[unsigned(i)] = offsets[rows[unsigned(i)]]
        memory_barrier()
    for first in range(0, n_rows, WORD):  # Close the gaps, eight offsets at a time.
        is_in_bag = simd.bits_at_most(listed, first, 0, n_samples * LANES - 1)
        is_in_bag &= -1 if n_rows - first >= WORD else (1 << (n_rows - first)) - 1
        for run in range(0, WORD, 8):
            chosen = np.uint8(is_in_bag >> run)
            simd.shuffle_bytes(listed, first + run, length, _CHOSEN_FIRST[chosen])
            length += count_ones(chosen)
    listed[unsigned(length)] = offsets[rows[unsigned(n_rows)]]
    return length


@inlined
def prefetch_scans(
    job: Job, scans: UInt32s, candidates: Candidates, scratch: "SortedScratch"
) -> None:
    """Start to fetch some scans, whose place in memory the CPU cannot foresee."""
    samples, cache = scratch.samples, scratch.cache
    for i in range(len(scans)):
        key = key_of(job, signed(scans[i]), candidates)
        if job.strategy.caches_all_scans and cache.stamps[unsigned(key)] == stamp_of(key, samples):
            for cache_line in range(3):
                prefetch(cache.offsets, key * cache.width + 32 * cache_line)
        else:
            _, ranges = _ranges_of(job, signed(column_of(scans[i], candidates)))
            for cache_line in range(4):
                prefetch(job.lane_inputs.row_order.rows, ranges[0] + 32 * cache_line)


@inlined
def _ranges_of(job: Job, column: int) -> tuple[int, Int64s]:
    is_shadow = signed(column >= job.columns.n_features)
    feature = unsigned(column - is_shadow * job.columns.n_features)
    return is_shadow, job.lane_inputs.row_order.ranges[feature]


@inlined
def scan_from(job: Job, info: ScanInfo, block: int, scratch: "SortedScratch") -> SortedScan:
    """View a ready scan from one of its blocks on."""
    length = (info.n_blocks - block) * BLOCK + 1
    offsets = unchecked_slice(scratch.cache.offsets, info.start + block * BLOCK, length)
    return SortedScan(offsets, scratch.samples.rows, job.columns.bins[info.column])


@inlined
def bin_at(scan: SortedScan, position: int) -> np.uint8:
    """Return the bin at a position of a scan."""
    return scan.bins[scan.rows[unsigned(quotient(scan.offsets[unsigned(position)], LANES))]]
