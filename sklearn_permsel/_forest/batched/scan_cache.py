"""Each scan's offsets, prepared once for all the lanes.

The bags do not change between nodes, so the offsets are kept for the whole tree if there is room
for every column. Otherwise there is a slot for each scan that is ready.
"""

from typing import Any, NamedTuple

import numpy as np

from .._compiler import inlined, signed, unsigned
from ..arrays import Int32s, Int64s, Records, UInt16s
from ..job import Job
from ..sampling import Candidates, column_of, missing_go_to_left
from .bitsets import Samples, claim_slot

MAX_READY = 32

ScanInfo = Any
"""Annotation for one record of dtype `SCAN_INFO`."""

SCAN_INFO = np.dtype(
    [
        ("start", np.int64),  # In `ScanCache.offsets`.
        ("slot", np.uint32),
        ("scan", np.uint32),
        ("column", np.uint32),
        # For the sorted search:
        ("n_blocks", np.int32),
        ("has_ties", np.bool_),  # Whether two rows may share a bin.
        ("has_few_bins", np.bool_),  # So few that most blocks hold no split.
    ],
    align=True,
)


class ScanCache(NamedTuple):
    """Slots of offsets: to the samples in sorted order, or to each sample's bucket."""

    width: int  # Of a slot.
    offsets: UInt16s  # (slots * width,)
    lengths: Int32s  # (slots,): the number of sorted samples, or of buckets.
    stamps: Int64s  # (slots,)
    ready: Records  # (MAX_READY,): the scans that are being searched.


def allocate_scan_cache(job: Job, width: int) -> ScanCache:
    """Make room for slots of `width` offsets."""
    n_slots = 2 * len(job.columns.bins) if job.strategy.caches_all_scans else MAX_READY
    offsets, lengths = np.empty(n_slots * width, np.uint16), np.empty(n_slots, np.int32)
    stamps, ready = np.zeros(n_slots, np.int64), np.empty(MAX_READY, SCAN_INFO)
    return ScanCache(width, offsets, lengths, stamps, ready)


@inlined
def key_of(job: Job, scan: int, candidates: Candidates) -> int:
    """Number the two scans of every column. If all are cached, this is also the slot."""
    return column_of(scan, candidates) + missing_go_to_left(scan) * len(job.columns.bins)


@inlined
def claim_scan(
    job: Job, scan: int, candidates: Candidates, index: int, samples: Samples, cache: ScanCache
) -> bool:
    """Describe a scan in `cache.ready[index]`, and tell whether its slot has yet to be filled."""
    key, info = key_of(job, scan, candidates), cache.ready[unsigned(index)]
    slot = unsigned(key if job.strategy.caches_all_scans else index)
    info.scan, info.column = scan, column_of(scan, candidates)
    info.slot, info.start = slot, signed(slot) * cache.width
    return claim_slot(cache.stamps, slot, key, samples)
