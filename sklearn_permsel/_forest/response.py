"""The responses in fixed point, so that sums are exact in any order and on any CPU."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Int32s
from .features import feature_chunks

MAX_ROWS = 2**24 - 1


class Encoding(NamedTuple):
    """How to read the fixed-point y.

    Numbers, and two classes, have one output: y runs from 0 to `one`. With more classes, y is the
    class, which stands for `one` in its own output and 0 in the others.
    """

    is_multiclass: bool
    n_outputs: int
    one: int  # A power of two.
    size_bits: int  # Enough for the size of any node.
    has_two_values: bool  # Whether each output is 0 or `one`.


class Responses(NamedTuple):
    """One response for each forest. In its own units, it is offset + scale * y / one."""

    y: Int32s  # (forests, rows)
    encoding: Encoding
    offsets: Floats  # (forests,)
    scales: Floats


def encode_responses(values: NDArray[np.number], n_classes: int, max_size: int) -> Responses:
    """Encode (forests, rows) class indices or, if `n_classes` is 0, numbers."""
    size_bits = max_size.bit_length()
    one = 2 ** min(30, 62 - 2 * size_bits)  # Leaves room for size * sum of y in 63 bits.
    if n_classes > 2:
        encoding, scales = Encoding(True, n_classes, one, size_bits, True), np.ones(len(values))
        return Responses(values.astype(np.int32), encoding, 0 * scales, scales)
    offsets = values.min(axis=1).astype(np.float64)
    scales = values.max(axis=1) - offsets
    scales[scales == 0] = 1
    y, has_two_values = np.empty(values.shape, np.int32), True
    for part in feature_chunks(*values.shape):
        y[part] = np.rint((values[part] - offsets[part, None]) / scales[part, None] * one)
        has_two_values = has_two_values and not (y[part] & (one - 1)).any()
    return Responses(y, Encoding(False, 1, one, size_bits, has_two_values), offsets, scales)
