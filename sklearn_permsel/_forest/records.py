"""The engine's output: amounts to add to cells of a table."""

import numpy as np

from .jit import inlined
from .workspace import Records


@inlined
def record(records: Records, cell: int, amount: float) -> None:
    """Append one amount, if there is room. The length tells the caller how much was needed."""
    place = records.length[0]
    if place < len(records.cells):
        records.cells[np.uint64(place)], records.amounts[np.uint64(place)] = cell, amount
    records.length[0] = place + 1
