"""Rough costs in CPU cycles, to choose a split search and to size the tasks.

They depend on the shape of the job alone, so every response is treated alike.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .job import NO_LANES, Routing
from .keys import MAX_KEY_CLASSES
from .lanes.workspace import LEG, MAX_CELL_ROWS, MAX_SORTED_ROWS
from .search_small import MAX_SMALL_DRAWS
from .simd import LANES, WIDE_LANES

_DRAWN_SHARE = 1 - np.exp(-1)
_CACHE_BYTES = 100_000
_NODE_CYCLES = 700
_ROW_CYCLES = 6
_MIN_CELL_ROWS = 512  # With fewer, cells gain too little to be worth compiling.
_MAX_FORESTS, _MAX_LANE_VALUES = 256, 2**25


@dataclass(frozen=True)
class Shape:
    """What the cost of a job depends on."""

    n_rows: int
    n_forests: int
    n_outputs: int
    mean_bins: float
    category_share: float
    mtry: int
    min_node_size: int
    shares_bags: bool

    @property
    def bag_rows(self) -> float:
        """The number of distinct rows in a tree."""
        return float(self.n_rows * _DRAWN_SHARE)

    @property
    def n_places(self) -> float:
        """The number of rows in any of the trees that grow together."""
        return self.bag_rows if self.shares_bags else self.n_rows

    @property
    def n_numbers(self) -> float:
        """How many of a node's candidates are not categories."""
        return self.mtry * (1 - self.category_share)

    @property
    def most_together(self) -> int:
        """How many forests may share lanes. Their workspace grows with rows and outputs."""
        most = _MAX_LANE_VALUES // (self.n_rows * (1 + self.n_outputs))
        return min(self.n_forests, _MAX_FORESTS, most) if most >= WIDE_LANES else 1


def choose_routing(shape: Shape) -> Routing:
    """Send each size of node to the search that is fastest for it."""
    sizes = np.arange(1.0, min(shape.n_rows, MAX_CELL_ROWS) + 1)
    small = sizes[:MAX_SMALL_DRAWS]
    max_small_rows = int((_small_cycles(shape, small) < _histogram_cycles(shape, small)).sum())
    # Lanes pay only if they serve more than the root and its largest children.
    is_cheaper = _lane_cycles(shape, sizes) < _lone_cycles(shape, sizes)
    is_for_lanes = is_cheaper & (sizes < shape.bag_rows * 0.6)
    if not is_for_lanes.any():
        return Routing(NO_LANES, max_small_rows)
    sorts_rows = _sorted_cycles(shape) < _cell_cycles(shape)
    return Routing(int(sizes[is_for_lanes][0]), max_small_rows, bool(sorts_rows))


def tree_cycles(shape: Shape) -> float:
    """Estimate the cost of one tree of one forest."""
    smallest = min(max(2.0, shape.min_node_size * _DRAWN_SHARE), shape.bag_rows)
    sizes, step = np.linspace(np.log(smallest), np.log(shape.bag_rows), 24, retstep=True)
    sizes = np.exp(sizes)
    # Splits on noise are lopsided, which makes for about 2.5 times the nodes of an even tree.
    n_nodes = 2.5 * shape.bag_rows / sizes * step
    cycles = np.minimum(_lone_cycles(shape, sizes), _lane_cycles(shape, sizes))
    return float(n_nodes @ cycles + cycles[-1])


def _lone_cycles(shape: Shape, sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the cost of nodes of so many rows, in a tree that grows alone."""
    search = np.minimum(_small_cycles(shape, sizes), _histogram_cycles(shape, sizes))
    return np.asarray(search + _NODE_CYCLES + _ROW_CYCLES * sizes)


def _small_cycles(shape: Shape, sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    n_tried = np.full_like(sizes, shape.mtry)
    if shape.n_outputs == 1:  # The search stops once it meets the best possible partition.
        n_tried = np.minimum(n_tried, 1.55 ** np.minimum(sizes, 40))
    each = 0.05 * sizes**2 + (2.5 + 0.4 * np.minimum(shape.n_outputs, sizes)) * sizes + 15
    cycles = np.ceil(n_tried / LANES) * LANES * each + 12 * sizes
    fits_keys = (sizes <= MAX_SMALL_DRAWS) & (shape.n_outputs <= MAX_KEY_CLASSES)
    return np.where(fits_keys, cycles, np.inf)


def _histogram_cycles(shape: Shape, sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    return shape.mtry * (2.2 * sizes + (14 * shape.n_outputs - 8) * shape.mean_bins + 90)


def _lane_cycles(shape: Shape, sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the cost of nodes in a lane. Only their categories make it depend on their size."""
    search = min(_sorted_cycles(shape), _cell_cycles(shape))
    listing = 10 * sizes * (1 - (1 - shape.category_share) ** shape.mtry)
    categories = shape.category_share * _histogram_cycles(shape, sizes) + listing
    return np.asarray(search + categories + 300 + 0.3 * shape.n_places)


def _sorted_cycles(shape: Shape) -> float:
    if shape.n_rows > MAX_SORTED_ROWS or shape.most_together < 2:
        return np.inf
    listed = shape.n_places * (1 - 1 / max(shape.mean_bins, 2))
    # Cycles for one place and lane, over all candidates.
    scored, skipped = 0.6 + 0.1 * shape.n_outputs, 0.05 + 0.1 * shape.n_outputs
    each = shape.n_numbers * (skipped + scored * min(1, LEG * shape.mean_bins / listed))
    if shape.n_outputs == 1:
        records = (2 + shape.n_rows / 1000) * np.log1p(shape.n_numbers / 2)
        each = min(each, 0.17 * shape.n_numbers + records)  # With the screen.
    if shape.n_places * (1 + shape.n_outputs) * LANES * 4 > _CACHE_BYTES:
        each *= 1.5
    tables = 0.8 * (1 + shape.n_outputs) * shape.n_places
    return _shared_out(shape, listed * each + tables, 2 * shape.n_numbers * listed)


def _cell_cycles(shape: Shape) -> float:
    has_fitting_rows = _MIN_CELL_ROWS <= shape.n_rows <= MAX_CELL_ROWS
    if not has_fitting_rows or shape.most_together < 2 or shape.n_outputs > 1:
        return np.inf
    # With few bins, an addition often waits for the one before.
    each = shape.n_places * (0.18 + 0.3 / max(shape.mean_bins, 2))
    cells = max(shape.mean_bins, shape.n_rows / 128)
    return shape.n_numbers * _shared_out(shape, each + 1.1 * cells, 2 * shape.n_places)


def _shared_out(shape: Shape, per_lane: float, per_turn: float) -> float:
    """Count in the idle lanes, and each lane's share of what a turn costs."""
    n_busy = 0.7 * shape.most_together
    return float((per_lane * max(LANES, n_busy + 3) + per_turn) / n_busy)
