"""Nodes as sets of samples: bit i of word w tells whether sample w * 64 + i is a member.

A split then parts 64 samples at a time, and no row has to move.
"""

from typing import NamedTuple

import numpy as np

from .._compiler import inlined, kernel, quotient, simd, unsigned
from .._compiler.intrinsics import count_ones, leading_zeros, memory_barrier, pop_lowest_bit
from ..arrays import Int32s, Int64s, UInt8s, UInt32s
from ..columns import Columns, SparseColumns
from ..job import Job
from ..tree import Tree, goes_left

WORD = 64
MAX_COUNT = 128  # Of one row in one bag.


class Samples(NamedTuple):
    """The rows that are in any bag, numbered without gaps so that no pass meets the others.

    Arrays are padded to whole words, with at least one empty sample: number `n_rows`.
    """

    row_counts: UInt32s  # (bags, rows): the bags as they were drawn.
    n_samples: Int64s  # One element.
    generation: Int64s  # One element, which goes up with each new set of bags.
    rows: UInt32s  # (samples,): each one's row. The rows in no bag follow.
    of_row: UInt32s  # (rows,): the inverse.
    counts: UInt8s  # (bags, samples)
    max_counts: UInt8s  # (samples,): over the bags.
    bit_planes: Int64s  # (bags, bits, words): for each bit of `counts`, who has it set.
    n_planes: Int64s  # One element: how many are in use.
    bins: UInt8s  # (columns or 1, samples): a cache.
    bin_stamps: Int64s  # See `claim_slot`.


def allocate_samples(job: Job, row_counts: UInt32s) -> Samples:
    """Make room for the bags in `row_counts`."""
    (n_bags, n_rows), n_columns = row_counts.shape, len(job.columns.bins)
    caches_all = job.strategy.caches_all_scans and job.columns.sparse is None
    words, n_slots = n_rows // WORD + 1, n_columns if caches_all else 1
    return Samples(
        row_counts=row_counts,
        n_samples=np.zeros(1, np.int64),
        generation=np.zeros(1, np.int64),
        rows=np.zeros(words * WORD, np.uint32),
        of_row=np.zeros(n_rows, np.uint32),
        counts=np.zeros((n_bags, words * WORD), np.uint8),
        max_counts=np.zeros(words * WORD, np.uint8),
        bit_planes=np.empty((n_bags, MAX_COUNT.bit_length(), words), np.int64),
        n_planes=np.zeros(1, np.int64),
        bins=np.empty((n_slots, words * WORD), np.uint8),
        bin_stamps=np.zeros(n_slots, np.int64),
    )


@kernel
def number_samples(samples: Samples) -> bool:
    """Start on new bags, unless a count is too high."""
    row_counts, n_rows = samples.row_counts, samples.row_counts.shape[1]
    n_samples = highest = 0
    for row in range(n_rows):
        count = 0
        for bag in range(len(row_counts)):
            count = max(count, row_counts[bag, row])
        sample = unsigned(n_samples if count else n_rows - 1 - (row - n_samples))
        samples.rows[sample], samples.of_row[row], samples.max_counts[sample] = row, sample, count
        n_samples, highest = n_samples + (count > 0), max(highest, count)
    if highest > MAX_COUNT:
        return False
    samples.n_samples[0], samples.n_planes[0] = n_samples, 64 - leading_zeros(highest)
    samples.generation[0] += 1
    for bag in range(len(row_counts)):
        _write_counts(bag, samples)
    return True


@inlined
def _write_counts(bag: int, samples: Samples) -> None:
    counts = samples.counts[bag]
    for sample in range(samples.row_counts.shape[1]):
        counts[sample] = samples.row_counts[bag, samples.rows[sample]]
    for plane in range(samples.n_planes[0]):
        for word in range(n_words(samples)):
            samples.bit_planes[bag, plane, word] = simd.bits_with(counts, word * WORD, 1 << plane)


@inlined
def n_words(samples: Samples) -> int:
    """Return the length of a bitset."""
    return quotient(samples.n_samples[0] + WORD - 1, WORD)


@inlined
def stamp_of(key: int, samples: Samples) -> int:
    """Name what a cache holds: the work on column or scan `key`, for the current bags."""
    return (samples.generation[0] << 32) | key


@inlined
def claim_slot(stamps: Int64s, slot: int, key: int, samples: Samples) -> bool:
    """Give a cache's slot to `key`, and tell whether it has yet to be filled."""
    is_stale, stamps[slot] = stamps[slot] != stamp_of(key, samples), stamp_of(key, samples)
    return is_stale


@inlined
def cache_bins(columns: Columns, column: int, samples: Samples) -> int:
    """Put a column into `samples.bins`, and return its slot. The next call may overwrite it."""
    slot = unsigned(column if len(samples.bins) > 1 else 0)
    if claim_slot(samples.bin_stamps, slot, column, samples):
        _copy_bins(columns, columns.sparse, unsigned(column), samples, samples.bins[slot])
    return slot


@kernel
def _copy_bins(
    columns: Columns, sparse: SparseColumns | None, column: int, samples: Samples, bins: UInt8s
) -> None:
    if sparse is None:
        by_row = columns.bins[column]
        for first in range(0, samples.n_samples[0], 8):
            for i in range(8):
                bins[unsigned(first + i)] = by_row[samples.rows[unsigned(first + i)]]
                memory_barrier()
        return
    default_bin = sparse.default_bins[column]
    for sample in range(samples.n_samples[0]):
        bins[sample] = default_bin
    for entry in range(unsigned(sparse.starts[column]), unsigned(sparse.starts[column + 1])):
        bins[samples.of_row[sparse.rows[entry]]] = sparse.bins[entry]


@inlined
def fill_with_bag(members: Int64s, bag: int, samples: Samples) -> int:
    """Make `members` the samples that are in one bag, and return their number."""
    n_members = 0
    for word in range(n_words(samples)):
        members[word] = ~simd.bits_at_most(samples.counts[bag], word * WORD, 0, 0)
        n_members += count_ones(members[word])
    return n_members


@inlined
def add_up_counts(members: Int64s, bag: int, samples: Samples) -> int:
    """Return a node's size, from one population count for each bit of the counts."""
    size = 0
    for plane in range(samples.n_planes[0]):
        bits, n_set = samples.bit_planes[bag, plane], 0
        for word in range(n_words(samples)):
            n_set += count_ones(members[word] & bits[word])
        size += n_set << plane
    return size


@inlined
def move_left(
    tree: Tree, node_id: int, n_bins: int, bins: UInt8s, members: Int64s, left: Int64s
) -> int:
    """Move to `left` the `members` that a node's split sends there, and return their number."""
    node, n_left = tree.nodes[unsigned(node_id)], 0
    if node.is_category:
        _mark_left_categories(tree, node_id, n_bins, bins, left[: len(members)])
    else:
        shift, threshold = node.missing_go_to_left, node.bin_threshold
        for word in range(len(members)):
            left[word] = simd.bits_at_most(bins, word * WORD, shift, threshold)
    for word in range(len(members)):
        bits = left[word] & members[word]
        left[word], members[word], n_left = bits, members[word] ^ bits, n_left + count_ones(bits)
    return n_left


@inlined
def _mark_left_categories(
    tree: Tree, node_id: int, n_bins: int, bins: UInt8s, left: Int64s
) -> None:
    """Mark the samples in each run of bins that go left. The missing bin counts as -1."""
    first = -1
    for word in range(len(left)):
        left[word] = 0
    for stop in range(-1, n_bins + 1):
        if stop == n_bins or not goes_left(tree, node_id, np.uint8(stop)):
            if stop > first:
                for word in range(len(left)):
                    left[word] |= simd.bits_at_most(bins, word * WORD, -first, stop - first - 1)
            first = stop + 1


@inlined
def is_pure(y: Int32s, members: Int64s, samples: Samples) -> bool:
    """Tell whether all members have the same y, which is given by row."""
    seen = -1
    for word in range(n_words(samples)):
        bits = members[word]
        while bits:
            bit, bits = pop_lowest_bit(bits)
            own = y[samples.rows[unsigned(word * WORD + bit)]]
            if (seen >= 0) & (own != seen):
                return False
            seen = own
    return True


@inlined
def list_rows(members: Int64s, samples: Samples, rows: UInt32s) -> None:
    """Write the members' rows."""
    n_listed = 0
    for word in range(n_words(samples)):
        bits = members[word]
        while bits:
            bit, bits = pop_lowest_bit(bits)
            rows[unsigned(n_listed)] = samples.rows[unsigned(word * WORD + bit)]
            n_listed += 1
