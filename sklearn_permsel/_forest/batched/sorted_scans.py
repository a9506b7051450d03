"""A scan as the list of samples in the order in which they go left.

X is sorted once a job. A scan's slot then holds a block of the empty sample, so that any list can
be read as whole blocks; the in-bag samples; and a row of the last bin, which closes the list.

The bags do not change between nodes, so the slots are kept for the whole tree if there is room
for every column. Otherwise there is one for each scan that is ready.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._memory_limit import require_memory
from .._compiler import inlined, kernel, quotient, signed, simd, unsigned
from .._compiler.intrinsics import (
    local_array,
    memory_barrier,
    prefetch,
    unchecked_slice,
)
from ..arrays import Indices, Int32s, Int64s, Records, UInt16s, UInt32s
from ..features import MISSING_BIN, BinnedFeatures, feature_chunks
from ..job import Job
from ..sampling import Candidates, column_of, missing_go_to_left
from .bitsets import Samples, claim_slot, stamp_of
from .buckets import MAX_TILE
from .lanes import BLOCK, OFFSET_SCALE
from .residuals import Block

MAX_SORTED_ROWS = MAX_TILE
MAX_READY = 32

ScanInfo = Any
"""Annotation for one record of dtype `_SCAN_INFO`."""

_SCAN_INFO = np.dtype(
    [
        ("start", np.int64),  # In `ScanCache.offsets`.
        ("scan", np.uint32),
        ("column", np.uint32),
        ("n_blocks", np.int32),
        ("has_ties", np.bool_),  # Whether two rows may share a bin.
    ],
    align=True,
)


class RowOrder(NamedTuple):
    """Each feature's rows by ascending bin.

    No split lies beyond the last bin, so one of its rows stands for it. With missing values, which
    can go to either side, a list runs: missing, present, one missing.
    """

    rows: UInt16s  # Feature after feature.
    ranges: Int64s  # (features, 3): start of the missing, start of the present, stop.
    shadow_holders: UInt16s  # (rows,): the row of a shadow that holds this row's value.


class ScanCache(NamedTuple):
    """Slots of offsets to the samples."""

    width: int  # Of a slot.
    offsets: UInt16s  # (slots * width,)
    lengths: Int32s  # (slots,): the number of samples in each.
    stamps: Int64s  # (slots,)
    ready: Records  # (MAX_READY,): the scans that are being searched.
    row_offsets: UInt16s  # (2, rows): for the lists of features, and of shadows.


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


def allocate_scan_cache(job: Job, samples: Samples) -> ScanCache:
    n_slots = 2 * len(job.columns.bins) if job.strategy.caches_all_scans else MAX_READY
    width = len(samples.rows) + 2 * BLOCK
    offsets, lengths = np.empty(n_slots * width, np.uint16), np.empty(n_slots, np.int32)
    stamps, ready = np.zeros(n_slots, np.int64), np.empty(MAX_READY, _SCAN_INFO)
    return ScanCache(width, offsets, lengths, stamps, ready, np.empty((2, width), np.uint16))


@inlined
def start_sorted_scans(order: RowOrder, samples: Samples, cache: ScanCache) -> None:
    """Start on new bags: find the offset that each row of a sorted list stands for."""
    for row in range(len(order.shadow_holders)):
        cache.row_offsets[0, row] = samples.of_row[row] * OFFSET_SCALE
        cache.row_offsets[1, row] = samples.of_row[order.shadow_holders[row]] * OFFSET_SCALE
        memory_barrier()


@inlined
def _key_of(job: Job, scan: int, candidates: Candidates) -> int:
    """Number the two scans of every column. If all are cached, this is also the slot."""
    return column_of(scan, candidates) + missing_go_to_left(scan) * len(job.columns.bins)


@inlined
def prepare_scan(
    job: Job, scan: int, candidates: Candidates, index: int, samples: Samples, cache: ScanCache
) -> None:
    """Make a scan ready, as `cache.ready[index]`."""
    key, column, n_rows = (
        _key_of(job, scan, candidates),
        column_of(scan, candidates),
        job.y.shape[1],
    )
    slot = unsigned(key if job.strategy.caches_all_scans else index)
    start = signed(slot) * cache.width + BLOCK
    if claim_slot(cache.stamps, slot, key, samples):
        is_shadow, ranges = _ranges_of(job, signed(column))
        first = ranges[unsigned(1 - missing_go_to_left(scan))]
        rows = unchecked_slice(job.lane_inputs.row_order.rows, first, ranges[2] - first)
        for position in range(BLOCK):
            cache.offsets[unsigned(start - BLOCK + position)] = n_rows * OFFSET_SCALE
        listed = unchecked_slice(cache.offsets, start, cache.width - BLOCK)
        offsets = cache.row_offsets[unsigned(is_shadow)]
        cache.lengths[slot] = _list_in_bag(rows, offsets, samples.n_samples[0], listed)
    info, length = cache.ready[unsigned(index)], signed(cache.lengths[slot])
    info.scan, info.column, info.has_ties = scan, column, job.columns.n_bins[column] < n_rows
    info.n_blocks, info.start = quotient(length + BLOCK - 1, BLOCK), start - (-length & (BLOCK - 1))


@kernel
def _list_in_bag(rows: UInt16s, offsets: UInt16s, n_samples: int, listed: UInt16s) -> int:
    """List the offsets of the in-bag `rows`, and then of the last row; count all but that one."""
    n_rows, length, limit = len(rows) - 1, unsigned(0), np.uint16(n_samples * OFFSET_SCALE)
    block = local_array(np.uint16, BLOCK)
    for first in range(0, n_rows - BLOCK + 1, BLOCK):
        for i in range(BLOCK):
            block[i] = offsets[rows[unsigned(first + i)]]
        length += unsigned(simd.store_below(listed, signed(length), block, limit))
    for i in range(n_rows & -BLOCK, n_rows):
        listed[length] = offset = offsets[rows[unsigned(i)]]
        length += unsigned(offset < limit)
    listed[length] = offsets[rows[unsigned(n_rows)]]
    return signed(length)


@inlined
def prefetch_scans(
    job: Job, scans: UInt32s, candidates: Candidates, samples: Samples, cache: ScanCache
) -> None:
    """Start to fetch some scans, whose place in memory the CPU cannot foresee."""
    for i in range(len(scans)):
        key = _key_of(job, signed(scans[i]), candidates)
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
def bin_at_position(
    job: Job, info: ScanInfo, position: int, samples: Samples, cache: ScanCache
) -> np.uint8:
    """Return the bin at a position of a ready scan."""
    sample = quotient(cache.offsets[unsigned(info.start + position)], OFFSET_SCALE)
    return job.columns.bins[info.column, samples.rows[unsigned(sample)]]


@inlined
def block_of(job: Job, info: ScanInfo, number: int, samples: Samples, cache: ScanCache) -> Block:
    """View a block of a ready scan. Its positions count from its own start."""
    first, ties = number * BLOCK, 0
    if info.has_ties:
        upcoming = bin_at_position(job, info, first, samples, cache)
        for i in range(BLOCK):
            own, upcoming = upcoming, bin_at_position(job, info, first + i + 1, samples, cache)
            ties |= signed(own == upcoming) << i
    return Block(unchecked_slice(cache.offsets, info.start + first, BLOCK), 0, ties)
