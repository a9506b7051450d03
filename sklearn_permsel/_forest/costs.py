"""Rough costs in CPU cycles, to choose a split search and to size the tasks.

They depend on the shape of the job alone, so every response is treated alike.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .job import NO_LANES, Routing
from .screen import MAX_LANE_DRAWS
from .search_pairs import MAX_PAIR_DRAWS
from .simd import LANES, WIDE_LANES

_DRAWN_SHARE = 1 - np.exp(-1)
_CACHE_BYTES = 400_000
_NODE_CYCLES = 700
_ROW_CYCLES = 6
MAX_FORESTS_TOGETHER = 256


@dataclass(frozen=True)
class Shape:
    """What the cost of a job depends on."""

    n_rows: int
    n_forests: int
    n_outputs: int
    mean_bins: float
    mtry: int
    min_node_size: int
    shares_bags: bool

    @property
    def bag_rows(self) -> float:
        """The number of distinct rows in a tree."""
        return float(self.n_rows * _DRAWN_SHARE)


def choose_routing(shape: Shape) -> Routing:
    """Send each size of node to the search that is fastest for it."""
    sizes = np.arange(1.0, min(shape.n_rows, MAX_LANE_DRAWS) + 1)
    pairs, histograms, lanes = _search_cycles(shape, sizes)
    max_pair_rows = int((pairs < histograms).sum())
    # Lanes pay only if they serve more than the root and its largest children.
    is_for_lanes = (lanes < np.minimum(pairs, histograms)) & (sizes < shape.bag_rows * 0.6)
    min_lane_rows = int(sizes[is_for_lanes][0]) if is_for_lanes.any() else NO_LANES
    return Routing(min_lane_rows, max_pair_rows)


def tree_cycles(shape: Shape) -> float:
    """Estimate the cost of one tree of one forest."""
    smallest = min(max(2.0, shape.min_node_size * _DRAWN_SHARE), shape.bag_rows)
    sizes, step = np.linspace(np.log(smallest), np.log(shape.bag_rows), 24, retstep=True)
    sizes = np.exp(sizes)
    # Splits on noise are lopsided, which makes for about 2.5 times the nodes of an even tree.
    n_nodes = 2.5 * shape.bag_rows / sizes * step
    cycles = np.min(_search_cycles(shape, sizes), axis=0) + _NODE_CYCLES + _ROW_CYCLES * sizes
    return float(n_nodes @ cycles + cycles[-1])


def _search_cycles(shape: Shape, sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the cost of the pair, histogram and lane search for nodes of so many rows."""
    return np.array(
        [_pair_cycles(shape, sizes), _histogram_cycles(shape, sizes), _lane_cycles(shape, sizes)]
    )


def _pair_cycles(shape: Shape, sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    n_tried = np.full_like(sizes, shape.mtry)
    if shape.n_outputs == 1:  # The search stops once it meets the best possible partition.
        n_tried = np.minimum(n_tried, 1.55 ** np.minimum(sizes, 40))
    each = 0.17 * shape.n_outputs * sizes**2 + 3 * sizes + 15
    cycles = np.ceil(n_tried / LANES) * LANES * each + 12 * shape.n_outputs * sizes
    return np.where(sizes <= MAX_PAIR_DRAWS, cycles, np.inf)


def _histogram_cycles(shape: Shape, sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    return shape.mtry * (2.2 * sizes + 6 * shape.n_outputs * shape.mean_bins + 90)


def _lane_cycles(shape: Shape, sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    if shape.n_rows > MAX_LANE_DRAWS or shape.n_forests == 1:
        return np.full_like(sizes, np.inf)
    rows = shape.bag_rows if shape.shares_bags else shape.n_rows
    listed_rows = rows * (1 - 1 / max(shape.mean_bins, 2))
    # Cycles for one row and lane, over all candidates.
    if shape.n_outputs == 1:
        each = 0.15 * shape.mtry + 0.7 * min(shape.mtry, LANES) + 2.5 * np.log1p(shape.mtry / LANES)
    else:
        each = (0.6 + 0.25 * shape.n_outputs) * shape.mtry
    if rows * (1 + shape.n_outputs) * LANES * 4 > _CACHE_BYTES:
        each *= 2
    n_busy = 0.7 * min(shape.n_forests, MAX_FORESTS_TOGETHER)
    search = listed_rows * (each * max(WIDE_LANES, n_busy + LANES) + 3 * shape.mtry) / n_busy
    return np.asarray(search + (1 + shape.n_outputs) * (0.3 * rows + 5 * sizes))
