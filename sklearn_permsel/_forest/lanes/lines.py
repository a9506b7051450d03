"""A line for each way through a column, prepared once for all the lanes.

The bags do not change between nodes, so the lines are kept for the whole tree if there is room
for every column.
"""

import numpy as np
from numpy.typing import NDArray

from ..jit import inlined, signed
from .workspace import Lines


@inlined
def forget_lines(lines: Lines) -> None:
    """Start on new bags."""
    for line in range(len(lines.keys)):
        lines.keys[line] = -1


@inlined
def key_of(drawn: NDArray[np.uint32], way: int, n_columns: int) -> int:
    """Number the ways of all columns from 0, those with a wrap last."""
    return drawn[np.uint64(way >> 1)] + (way & 1) * n_columns


@inlined
def is_kept(lines: Lines, key: int) -> bool:
    """Tell whether a way's line is ready, as line number `key`."""
    return lines.keeps_all and lines.keys[np.uint64(key)] == key


@inlined
def claim_line(
    lines: Lines, drawn: NDArray[np.uint32], way: int, n_columns: int, position: int
) -> bool:
    """Find a line for one route of the batch; tell whether it still has to be written."""
    key, route = key_of(drawn, way, n_columns), lines.routes[np.uint64(position)]
    line = np.uint64(key if lines.keeps_all else position)
    is_stale, lines.keys[line] = lines.keys[line] != key, key
    route.way, route.column = way, drawn[np.uint64(way >> 1)]
    route.line, route.start = line, signed(line) * lines.width
    return is_stale
