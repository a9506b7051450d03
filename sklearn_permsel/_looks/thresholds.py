"""Counting how many of millions of values reach each of some thresholds, without a sort."""

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]

_DROPPED_BITS = 11  # Of the 23 in a float's fraction, which leaves steps of at most 0.025%.


class Thresholds:
    """Ascending positive thresholds, each rounded down to its leading bits.

    Such floats are ordered as their bits are, so one table gives any value's place among them.
    """

    def __init__(self, ascending: Singles) -> None:
        keys = _leading_bits(ascending)
        self._first_key, self._count = int(keys[0]) - 1, len(keys)
        spans = np.diff(keys, prepend=self._first_key, append=keys[-1] + 1)
        self._places = np.repeat(np.arange(self._count + 1), spans)

    def count_at_least(self, values: Singles) -> NDArray[np.intp]:
        """Return, for each threshold, how many of the values reach it."""
        keys = _leading_bits(values)
        keys -= self._first_key
        places = self._places.take(keys.ravel(), mode="clip")
        return np.cumsum(np.bincount(places, minlength=self._count + 1)[:0:-1])[::-1]


def _leading_bits(values: Singles) -> NDArray[np.int32]:
    return values.view(np.int32) >> _DROPPED_BITS
