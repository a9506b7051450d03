"""Gini's sums for `split_small`, at a cost that does not depend on the number of classes.

With L for a class's size on the left and T in the node, its D of `criterion.py` is N * L - c * T.
So the sum of D**2 follows from those of L**2 and L * T, and a row that goes left changes only one
term of each. Its payload tells how: a byte for T, one for L before it, and one for its count.
"""

from typing import NamedTuple

import numpy as np

from ._compiler import LANES, Vector, inlined, signed, simd, unsigned
from .arrays import Int32s, Int64s, UInt32s
from .criterion import size_of
from .response import Encoding
from .tree import Tree


class ClassScratch(NamedTuple):
    rows: UInt32s  # The node's, grouped by class.
    class_starts: Int32s  # For each of those, where its class starts.
    cursors: Int32s  # (classes,): zero between nodes.
    squared_sizes: Int64s  # One element: the sum of T**2.


class ClassSums(NamedTuple):
    """Over the classes, in each lane."""

    squares: Vector  # Of L**2.
    products: Vector  # Of L * T.


def allocate_classes(max_rows: int, n_classes: int) -> ClassScratch:
    rows, starts = np.zeros(max_rows, np.uint32), np.zeros(max_rows, np.int32)
    return ClassScratch(rows, starts, np.zeros(n_classes, np.int32), np.zeros(1, np.int64))


@inlined
def write_class_payloads(
    tree: Tree,
    rows: UInt32s,
    y_sums: Int64s,
    encoding: Encoding,
    payloads: Int32s,
    scratch: ClassScratch,
) -> None:
    """Group the rows by class, and write their payloads in that order, with L = 0 for now."""
    cursors, squared_sizes, n_placed, start = scratch.cursors, 0, 0, 0
    for i in range(len(rows)):
        cursors[np.uint32(tree.y[rows[i]])] -= 1  # Below zero, it counts the class's rows.
    for i in range(len(rows)):
        row = rows[i]
        label, count = np.uint32(tree.y[row]), size_of(tree.packed_sums[row], encoding)
        class_size = signed(y_sums[label] * (1 / encoding.one))
        if cursors[label] < 0:
            cursors[label], n_placed = n_placed, n_placed - cursors[label]
        at, cursors[label] = unsigned(cursors[label]), cursors[label] + 1
        scratch.rows[at], payloads[at] = row, (class_size << 16) | count
        squared_sizes += count * class_size
    for i in range(len(rows)):
        label = np.uint32(tree.y[scratch.rows[i]])
        start, cursors[label] = i if cursors[label] else start, 0
        scratch.class_starts[i] = start
    scratch.squared_sizes[0] = squared_sizes


@inlined
def count_earlier_in_class(keys: Int32s, n_rows: int, scratch: ClassScratch) -> None:
    """Fill in L before the keys are sorted. Within a bin any order will do: no split parts it."""
    for i in range(n_rows):
        own = simd.load(keys, i * LANES)
        last_in_bin, own_count = own | 0xFFFFFF, (own & 255) << 8
        for at in range(scratch.class_starts[i] * LANES, i * LANES, LANES):
            other = simd.load(keys, at)
            is_later = other > last_in_bin
            simd.store(keys, at, simd.where(is_later, other + own_count, other))
            own = simd.where(is_later, own, own + ((other & 255) << 8))
        simd.store(keys, i * LANES, own)


@inlined
def add_to_classes(sums: ClassSums, keys: Vector) -> ClassSums:
    """Move one row to the left side."""
    counts, before, class_sizes = keys & 255, (keys >> 8) & 255, (keys >> 16) & 255
    return ClassSums(
        sums.squares + counts * (2 * before + counts), sums.products + counts * class_sizes
    )


@inlined
def squared_class_sums(
    sums: ClassSums, left_sizes: Vector, size: int, scratch: ClassScratch
) -> Vector:
    """Return the sum of D**2. It fits an int32, although its terms may wrap round."""
    linear = left_sizes * scratch.squared_sizes[0] - sums.products * (2 * size)
    return simd.to_float(sums.squares * (size * size) + left_sizes * linear)
