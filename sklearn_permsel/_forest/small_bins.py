"""The bins of one vector of scans, side by side for each row, as `split_small` reads them.

The forests of a job draw the same candidate sets. If X has few rows, it is cheaper to gather them
all once for every forest than to gather each node's own.
"""

from typing import NamedTuple

import numpy as np

from ._compiler import (
    LANES,
    Vector,
    aligned_zeros,
    inlined,
    kernel,
    quotient,
    signed,
    simd,
    unsigned,
)
from ._compiler.intrinsics import memory_barrier, prefetch, unchecked_slice
from .arrays import Int64s, UInt8s, UInt32s, UInt64s
from .job import Job
from .lookup import ColumnView, read_bin, view_column
from .sampling import Candidates, column_of, missing_go_to_left
from .tree import FIRST_OWN_CANDIDATE_SET, Node

_MAX_SHARED_BYTES = 2**21


class BinScratch(NamedTuple):
    own: UInt8s  # (rows of the node * LANES,)
    shared: UInt8s  # (slots, all rows * LANES)
    streams: UInt64s  # (slots,): of the candidate set that each holds a part of.
    slots_per_set: int
    in_bag_rows: UInt32s  # Those in any bag.
    n_in_bag: Int64s  # One element.


class GatheredBins(NamedTuple):
    bins: UInt8s
    are_by_row: bool  # Or else by the node's rows.


def allocate_bin_scratch(job: Job) -> BinScratch:
    n_rows = job.y.shape[1] * job.strategy.shares_small_bins
    n_scans = job.settings.mtry * (1 + job.columns.has_missing.any())
    slots_per_set = int(-(-n_scans // LANES))
    n_slots = min(_MAX_SHARED_BYTES // max(n_rows * LANES, 1), slots_per_set * n_rows)
    return BinScratch(
        aligned_zeros(np.uint8, job.strategy.max_small_rows * LANES),
        aligned_zeros(np.uint8, n_slots, n_rows * LANES),
        np.zeros(n_slots, np.uint64),
        slots_per_set,
        np.empty(n_rows, np.uint32),
        np.zeros(1, np.int64),
    )


@inlined
def start_shared_bins(counts: UInt32s, scratch: BinScratch) -> None:
    """Start on new bags, given their (bags, rows) counts."""
    n_in_bag = 0
    for row in range(len(scratch.in_bag_rows)):
        scratch.in_bag_rows[unsigned(n_in_bag)] = row
        n_in_bag += (len(counts) > 1) | (counts[0, row] > 0)
    scratch.n_in_bag[0] = n_in_bag


@inlined
def gather_bins(
    job: Job, node: Node, rows: UInt32s, candidates: Candidates, first: int, scratch: BinScratch
) -> GatheredBins:
    """Give each lane one of the scans from number `first` on. Those of spare lanes mean nothing."""
    progress, number = candidates.progress[0], signed(node.candidate_set) - FIRST_OWN_CANDIDATE_SET
    scans = candidates.numeric_scans[first : min(first + LANES, progress.n_numeric_scans)]
    slot = number * scratch.slots_per_set + quotient(first, LANES)
    if not 0 <= slot < len(scratch.streams):
        _write_bins(job, rows, candidates, scans, GatheredBins(scratch.own, False))
        return GatheredBins(scratch.own, False)
    bins = scratch.shared[unsigned(slot)]
    if scratch.streams[unsigned(slot)] != progress.stream:
        scratch.streams[unsigned(slot)] = progress.stream
        in_bag = scratch.in_bag_rows[: scratch.n_in_bag[0]]
        _prefetch_columns(job, candidates, scans)
        _write_bins(job, in_bag, candidates, scans, GatheredBins(bins, True))
    return GatheredBins(bins, True)


@inlined
def _prefetch_columns(job: Job, candidates: Candidates, scans: UInt32s) -> None:
    for i in range(len(scans)):
        bins = job.columns.bins[column_of(scans[i], candidates)]
        for cache_line in range(3):
            prefetch(bins, 64 * cache_line)


@inlined
def load_bins(gathered: GatheredBins, rows: UInt32s, index: int) -> Vector:
    """Return the bins of one of the node's rows. Missing values that go left have the lowest."""
    at = signed(rows[index]) if gathered.are_by_row else index
    return simd.widen(simd.load(gathered.bins, at * LANES))


@kernel
def _write_bins(
    job: Job, rows: UInt32s, candidates: Candidates, scans: UInt32s, gathered: GatheredBins
) -> None:
    sparse = job.columns.sparse
    for first in range(0, len(scans), 4):
        a, shift_a = _view_scan(job, candidates, scans, first)
        b, shift_b = _view_scan(job, candidates, scans, first + 1)
        c, shift_c = _view_scan(job, candidates, scans, first + 2)
        d, shift_d = _view_scan(job, candidates, scans, first + 3)
        for i in range(len(rows)):
            row = signed(rows[i])
            four = unchecked_slice(
                gathered.bins, (row if gathered.are_by_row else i) * LANES + first, 4
            )
            four[0], four[1] = (
                read_bin(sparse, a, row) + shift_a,
                read_bin(sparse, b, row) + shift_b,
            )
            four[2], four[3] = (
                read_bin(sparse, c, row) + shift_c,
                read_bin(sparse, d, row) + shift_d,
            )
            memory_barrier()


@inlined
def _view_scan(
    job: Job, candidates: Candidates, scans: UInt32s, lane: int
) -> tuple[ColumnView, int]:
    scan = scans[unsigned(min(lane, len(scans) - 1))]
    return view_column(job.columns, column_of(scan, candidates)), missing_go_to_left(scan)
