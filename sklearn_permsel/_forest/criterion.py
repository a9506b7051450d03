"""The split criterion, for all three searches.

Take a node of N draws whose values add up to S, and give each row the centred value
draws * (N * value - S). If a cut leaves c draws and a centred sum D on its left, the squared
error falls by D**2 / (c * (N - c)) / N. The searches compare gains without the last factor.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .jit import inlined, signed
from .response import Encoding
from .simd import Vector, as_bits, as_floats, as_written, leading_zeros, where
from .workspace import Node, Tree

# Gains closer than this are ties, and the earlier candidate keeps a tie. Candidates come in
# random order, so rounding never favours a column.
TIE_MARGIN = 1 + 1e-4
NO_GAIN = -1.0  # Even a gain of zero beats it.


class Best(NamedTuple):
    """The best cut so far."""

    gain: float
    choice: int  # way * 256 + cut


@inlined
def cut_gain(squared_sums: Any, left_draws: Any, draws: Any) -> Any:
    """Score a cut, or one in each lane. An empty side gives NaN, which beats nothing."""
    return squared_sums / (left_draws * (draws - left_draws))


@inlined
def tag(gains: Vector, cuts: Vector) -> Vector:
    """Overwrite the last byte of each gain with its cut, so that one maximum finds both.

    Among equal gains the lowest cut wins. The change to a gain is well inside TIE_MARGIN.
    """
    return as_floats((as_bits(gains) | 255) ^ cuts)


@inlined
def cut_of(tagged_gains: Vector) -> Vector:
    """Read a tag."""
    return 255 - (as_bits(tagged_gains) & 255)


@inlined
def larger(new: Vector, old: Vector) -> Vector:
    """Take the maximum of each lane, passing over a new NaN."""
    return where(new > old, new, old)


@inlined
def bar_to_beat(best: Best, way: int) -> float:
    """Return the gain that a cut must exceed, in a way that may precede the best one."""
    if way >= best.choice >> 8:
        return best.gain * TIE_MARGIN
    return best.gain / TIE_MARGIN - 1e-300


@inlined
def draws_in(packed_sum: Any, encoding: Encoding) -> Any:
    """Unpack the number of draws."""
    return packed_sum & ((1 << encoding.count_bits) - 1)


@inlined
def value_of(code: int, output: int, encoding: Encoding) -> int:
    """Return what a response code puts into one output."""
    if encoding.n_outputs == 1:
        return code
    return encoding.full_value * (code == output)


@inlined
def total_outputs(tree: Tree, node: Node, encoding: Encoding, totals: NDArray[np.int64]) -> None:
    """Add up the node's values in each output."""
    if encoding.n_outputs == 1:
        totals[0] = node.total >> encoding.count_bits
        return
    for output in range(encoding.n_outputs):
        totals[output] = 0
    for place in range(node.start, node.stop):
        row = tree.rows[place]
        totals[np.uint32(tree.codes[row])] += tree.sums[row] >> encoding.count_bits


@inlined
def _bound_node(
    tree: Tree, node: Node, encoding: Encoding, totals: NDArray[np.int64]
) -> tuple[int, float]:
    """Return bounds on any cut's centred sum and on its gain; a perfect cut meets the second."""
    draws = draws_in(node.total, encoding)
    lowest, highest = 0, encoding.full_value
    if encoding.n_outputs == 1:
        lowest, highest = highest, lowest
        for place in range(node.start, node.stop):
            code = signed(tree.codes[tree.rows[place]])
            lowest, highest = min(lowest, code), max(highest, code)
            as_written()
    widest, ceiling = 0, 0.0
    for output in range(encoding.n_outputs):
        below, above = totals[output] - draws * lowest, draws * highest - totals[output]
        widest = max(widest, min(below, above))
        ceiling += float(below) * float(above)  # The Bhatia-Davis bound on the variance.
    return draws * widest, ceiling


@inlined
def centre(
    tree: Tree,
    node: Node,
    encoding: Encoding,
    totals: NDArray[np.int64],
    table: NDArray[np.int32],
    lines: NDArray[np.uint32],
    first_cell: int,
    stride: int,
    bits: int,
) -> tuple[float, float]:
    """Write each row's draws and centred values, to its line of `table`.

    No sum of the values needs more than `bits` bits. Returns the gain that one unit of the
    table's gains stands for, and in those units the gain that no cut can exceed.
    """
    total_outputs(tree, node, encoding, totals)
    largest_sum, ceiling = _bound_node(tree, node, encoding, totals)
    shift = max(0, 64 - bits - leading_zeros(largest_sum))
    draws, rows = draws_in(node.total, encoding), tree.rows[node.start : node.stop]
    for output in range(encoding.n_outputs):
        total, cell = totals[output], np.uint64(first_cell + (1 + output) * stride)
        # Rounding the running sum makes the column add up to exactly zero.
        running = written = 0
        for place in range(len(rows)):
            row, line = rows[place], lines[place]
            row_draws = draws_in(tree.sums[row], encoding)
            running += row_draws * (draws * value_of(tree.codes[row], output, encoding) - total)
            table[line, np.uint64(first_cell)] = row_draws
            table[line, cell] = (running >> shift) - written
            written = running >> shift
    unit = float(1 << shift) * float(1 << shift)
    return unit, ceiling / unit
