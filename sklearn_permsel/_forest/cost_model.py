"""Rough costs in CPU cycles, to choose the split searches and to size the tasks.

They depend on the shape of the job alone, so every response is treated alike.
"""

from dataclasses import dataclass

import numpy as np

from ._compiler import LANES
from .arrays import Floats
from .batched.prefilter import PAIR_LANES
from .batched.sorted_scans import BLOCK, MAX_SORTED_ROWS
from .batched.split_buckets import MAX_BUCKET_ROWS
from .job import NO_LANES, Strategy
from .split_small import MAX_SMALL_CLASSES, MAX_SMALL_SIZE

_IN_BAG_SHARE = 1 - np.exp(-1)
_CPU_CACHE_BYTES = 100_000
_NODE_CYCLES, _ROW_CYCLES = 700, 6
_MIN_BUCKET_ROWS = 512  # With fewer, buckets gain too little to be worth compiling.
_MAX_FORESTS, _MAX_LANE_VALUES, _MAX_CACHED_OFFSETS = 256, 2**25, 2**23


@dataclass(frozen=True)
class JobShape:
    """What the cost of a job depends on."""

    n_rows: int  # Of X.
    n_train_rows: int
    n_columns: int
    n_forests: int
    n_outputs: int
    mean_bins: float
    category_share: float
    mtry: int
    min_node_size: int
    shares_bag: bool
    in_bag_share: float = _IN_BAG_SHARE  # Of the training rows.

    @property
    def bag_rows(self) -> float:
        """The number of distinct rows in a tree."""
        return max(1.0, self.n_train_rows * self.in_bag_share)

    @property
    def n_samples(self) -> float:
        """The number of rows in any of the trees that grow together."""
        return self.bag_rows if self.shares_bag else self.n_train_rows

    @property
    def n_numeric(self) -> float:
        """How many of a node's candidates are not categories."""
        return self.mtry * (1 - self.category_share)

    @property
    def max_batch(self) -> int:
        """How many forests may share lanes. Their workspace grows with rows and outputs."""
        most = _MAX_LANE_VALUES // (self.n_rows * (1 + self.n_outputs))
        return min(self.n_forests, _MAX_FORESTS, most) if most >= PAIR_LANES else 1

    def fits_lanes(self, sorts_rows: bool) -> bool:
        """Tell whether the sorted search, or else the one by buckets, can take the job at all."""
        if sorts_rows:
            return max(self.n_rows, self.n_train_rows) <= MAX_SORTED_ROWS
        return max(self.n_rows, self.n_train_rows) <= MAX_BUCKET_ROWS and self.n_outputs == 1


def choose_strategy(shape: JobShape) -> Strategy:
    """Send each node to the search that is fastest for its number of rows."""
    rows = np.arange(1.0, min(shape.n_train_rows, MAX_BUCKET_ROWS) + 1)
    few = rows[:MAX_SMALL_SIZE]
    max_small_rows = int((_small_cycles(shape, few) < _histogram_cycles(shape, few)).sum())
    plain = Strategy(max_small_rows, likely_splits=_likely_splits(shape, shape.min_node_size))
    # Lanes pay only if they serve more than the root and its largest children.
    is_cheaper = _lane_cycles(shape, rows) < _plain_cycles(shape, rows)
    for_lanes = rows[is_cheaper & (rows < shape.bag_rows * 0.6)]
    if not len(for_lanes):
        return plain
    return plain._replace(
        min_lane_rows=int(for_lanes[0]),
        sorts_rows=bool(_sorted_cycles(shape) < _bucket_cycles(shape)),
        caches_all_scans=2 * shape.n_columns * shape.n_rows <= _MAX_CACHED_OFFSETS,
        max_lane_splits=_likely_splits(shape, max(int(for_lanes[0]), shape.min_node_size)),
    )


def check_strategy(strategy: Strategy, shape: JobShape) -> None:
    """Raise ValueError if a search would get more than its bit layouts can hold."""
    fits_small = strategy.max_small_rows == 0 or shape.n_outputs <= MAX_SMALL_CLASSES
    fits_lanes = strategy.min_lane_rows == NO_LANES or shape.fits_lanes(strategy.sorts_rows)
    if not (fits_small and fits_lanes):
        raise ValueError(f"{strategy} cannot take {shape}.")


def tree_cycles(shape: JobShape) -> float:
    """Estimate the cost of one tree of one forest."""
    fewest = min(max(2.0, shape.min_node_size * _IN_BAG_SHARE), shape.bag_rows)
    log_rows, step = np.linspace(np.log(fewest), np.log(shape.bag_rows), 24, retstep=True)
    rows = np.exp(log_rows)
    # Splits on noise are lopsided, which makes for about 2.5 times the nodes of an even tree.
    n_nodes = 2.5 * shape.bag_rows / rows * step
    cycles = np.minimum(_plain_cycles(shape, rows), _lane_cycles(shape, rows))
    return float(n_nodes @ cycles + cycles[-1])


def _likely_splits(shape: JobShape, smallest: int) -> int:
    """Allow five times the usual number, and a long chain of splits that each peel off one bin."""
    return min(shape.n_train_rows, 2048 + 8 * shape.n_train_rows // smallest)


def _plain_cycles(shape: JobShape, rows: Floats) -> Floats:
    """Return the cost of nodes of so many rows, outside the lanes."""
    search = np.minimum(_small_cycles(shape, rows), _histogram_cycles(shape, rows))
    return np.asarray(search + _NODE_CYCLES + _ROW_CYCLES * rows)


def _small_cycles(shape: JobShape, rows: Floats) -> Floats:
    n_tried = np.full_like(rows, shape.mtry)
    if shape.n_outputs == 1:  # The search stops once it meets the best possible partition.
        n_tried = np.minimum(n_tried, 1.55 ** np.minimum(rows, 40))
    each = 0.05 * rows**2 + (2.5 + 0.4 * np.minimum(shape.n_outputs, rows)) * rows + 15
    cycles = np.ceil(n_tried / LANES) * LANES * each + 12 * rows
    fits_keys = (rows <= MAX_SMALL_SIZE) & (shape.n_outputs <= MAX_SMALL_CLASSES)
    return np.where(fits_keys, cycles, np.inf)


def _histogram_cycles(shape: JobShape, rows: Floats) -> Floats:
    return shape.mtry * (2.2 * rows + (14 * shape.n_outputs - 8) * shape.mean_bins + 90)


def _lane_cycles(shape: JobShape, rows: Floats) -> Floats:
    """Return the cost of nodes in a lane. Only their categories make it depend on their rows."""
    search = min(_sorted_cycles(shape), _bucket_cycles(shape))
    listing = 10 * rows * (1 - (1 - shape.category_share) ** shape.mtry)
    categories = shape.category_share * _histogram_cycles(shape, rows) + listing
    return np.asarray(search + categories + 300 + 0.3 * shape.n_samples)


def _sorted_cycles(shape: JobShape) -> float:
    if not shape.fits_lanes(sorts_rows=True) or shape.max_batch < 2:
        return np.inf
    listed = shape.n_samples * (1 - 1 / max(shape.mean_bins, 2))
    # Cycles for one sample and lane, over all candidates.
    scored, skipped = 0.6 + 0.1 * shape.n_outputs, 0.05 + 0.1 * shape.n_outputs
    each = shape.n_numeric * (skipped + scored * min(1, BLOCK * shape.mean_bins / listed))
    if shape.n_outputs == 1:  # With the prefilter.
        flagged = (2 + shape.n_train_rows / 1000) * np.log1p(shape.n_numeric / 2)
        each = min(each, 0.17 * shape.n_numeric + flagged)
    if shape.n_samples * (1 + shape.n_outputs) * LANES * 4 > _CPU_CACHE_BYTES:
        each *= 1.5
    residuals = 0.8 * (1 + shape.n_outputs) * shape.n_samples
    return _per_node(shape, listed * each + residuals, 2 * shape.n_numeric * listed)


def _bucket_cycles(shape: JobShape) -> float:
    is_worthwhile = shape.n_train_rows >= _MIN_BUCKET_ROWS and shape.max_batch >= 2
    if not is_worthwhile or not shape.fits_lanes(sorts_rows=False):
        return np.inf
    # With few bins, an addition often waits for the one before.
    each = shape.n_samples * (0.18 + 0.3 / max(shape.mean_bins, 2))
    n_buckets = max(shape.mean_bins, shape.n_train_rows / 128)
    return shape.n_numeric * _per_node(shape, each + 1.1 * n_buckets, 2 * shape.n_samples)


def _per_node(shape: JobShape, per_lane: float, per_candidate_set: float) -> float:
    """Count in the idle lanes, and each node's share of preparing the candidates."""
    n_busy = 0.7 * shape.max_batch
    return float((per_lane * max(LANES, n_busy + 3) + per_candidate_set) / n_busy)
