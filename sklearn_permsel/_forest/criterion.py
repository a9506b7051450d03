"""The split criterion, for all the searches.

Take a node of N draws whose values add up to S, and give each row the centred value
draws * (N * value - S). If a cut leaves c draws and a centred sum D on its left, the squared
error falls by D**2 / (c * (N - c)) / N. The searches compare gains without the last factor.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .jit import inlined
from .response import Encoding
from .simd import Vector, as_bits, as_floats, where
from .workspace import Node, Tree

# Gains closer than this are ties, and the earlier candidate keeps a tie. Candidates come in
# random order, so rounding never favours a column.
TIE_MARGIN = 1 + 1e-3
NO_GAIN = -1.0  # Even a gain of zero beats it.
NO_CUT = -1  # The mark of a place between equal values.
_TAG_BITS = 511


class Best(NamedTuple):
    """The best cut so far."""

    gain: float
    choice: int  # way * 256 + cut


@inlined
def cut_gain(squared_sums: Any, left_draws: Any, draws: Any) -> Any:
    """Score a cut, or one in each lane. An empty side gives NaN or infinity."""
    return squared_sums / (left_draws * (draws - left_draws))


@inlined
def mark_of(cut: Any) -> Any:
    """Turn a cut into its mark, or a mark into its cut."""
    return _TAG_BITS - cut


@inlined
def tag(gains: Vector, marks: Vector) -> Vector:
    """Overwrite the last bits of each gain with its cut's mark, so that one maximum finds both.

    Among equal gains the lowest cut wins. The change to a gain is well inside TIE_MARGIN. An
    infinite gain becomes NaN, and so does any gain with the mark NO_CUT.
    """
    return as_floats(as_bits(gains) & ~_TAG_BITS | marks)


@inlined
def cut_of(tagged_bits: Any) -> Any:
    """Read the tag of a gain, or of one in each lane, given as an integer."""
    return mark_of(tagged_bits & _TAG_BITS)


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
