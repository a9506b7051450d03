"""What the engine is asked to do. Nothing here is written to while trees grow."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .features import Columns, RowOrder
from .response import Encoding

# What a job measures. Each fills its own table of totals, summed over the trees.
IMPURITY = 0  # (forests, features): fall in squared error.
PERMUTATION = 1  # (forests, features): rise in mean held-out loss.
ROW_RISES = 2  # (features, rows): rise in each held-out row's loss.
PREDICTIONS = 3  # (rows, outputs + 1): held-out predictions, then how many there were.

NO_LANES = 2**31  # As `Routing.min_lane_rows`.


class Settings(NamedTuple):
    """The rules that every tree of a job follows."""

    mtry: int
    min_node_size: int
    measure: int = IMPURITY
    n_repeats: int = 1
    majority_vote: bool = False


class Lottery(NamedTuple):
    """The chances of the training rows: one line for all forests, or one for each."""

    rows: NDArray[np.uint32]
    cumulative: NDArray[np.float64]  # Ends at 1.
    guide: NDArray[np.uint32]  # guide[k] is the ticket that holds the point k / len(rows).


class Routing(NamedTuple):
    """Which split search takes a node, by its number of distinct rows."""

    min_lane_rows: int
    max_small_rows: int
    sorts_rows: bool = False  # Whether the lanes follow sorted rows, or fill cells.


class HeldOut(NamedTuple):
    """What it takes to pass unseen rows down a tree."""

    rows: NDArray[np.uint32]  # Distinct. Empty for each tree's out-of-bag rows.
    value_starts: NDArray[np.int64]
    bin_values: NDArray[np.float64]


class Job(NamedTuple):
    """Forests on the same columns, one for each line of `codes`."""

    columns: Columns
    order: RowOrder
    codes: NDArray[np.int32]
    seats: NDArray[np.int32]  # The codes as the lanes read them.
    encoding: Encoding
    lottery: Lottery
    settings: Settings
    routing: Routing
    held_out: HeldOut


def make_lottery(rows: NDArray[np.integer], weights: NDArray[np.float64] | None) -> Lottery:
    """Prepare to draw from `rows`, given weights of shape (1 or forests, all rows)."""
    cumulative = np.cumsum(np.ones((1, len(rows))) if weights is None else weights[:, rows], axis=1)
    cumulative /= cumulative[:, -1:]
    points = np.arange(len(rows)) / len(rows)
    guide = [np.searchsorted(line, points, side="right") for line in cumulative]
    return Lottery(
        rows.astype(np.uint32), np.ascontiguousarray(cumulative), np.array(guide, np.uint32)
    )
