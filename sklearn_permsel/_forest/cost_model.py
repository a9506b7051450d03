"""Rough costs in CPU cycles, to choose the split searches and to size the tasks.

They depend on the shape of the job alone, so every response is treated alike. The constants were
fitted to timings on a CPU with 512-bit vectors.
"""

import math
from dataclasses import dataclass

import numpy as np

from ._compiler import LANES
from .arrays import Floats
from .batched.lanes import BLOCK
from .batched.sorted_scans import MAX_SORTED_ROWS
from .batched.split_buckets import MAX_BUCKET_CLASSES, MAX_BUCKET_ROWS
from .job import NO_LANES, Strategy
from .split_small import MAX_SMALL_SIZE

_IN_BAG_SHARE = 1 - np.exp(-1)
_CPU_CACHE_BYTES = 48_000
_NODE_CYCLES, _ROW_CYCLES = 900, 6
_MAX_FORESTS, _MAX_LANE_ROWS, _MAX_TABLE_VALUES = 256, 2**26, 2**25
_MAX_CACHED_CELLS, _MAX_CACHED_ENTRIES = 2**22, 2**26
_MIN_BUCKET_ROWS = 256  # With fewer, buckets gain too little to be worth compiling.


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
    has_two_classes: bool = False
    stored_share: float | None = None  # Of the cells, if the columns are sparse.

    @property
    def bag_rows(self) -> float:
        """The number of distinct rows in a tree."""
        return max(1.0, self.n_train_rows * self.in_bag_share)

    @property
    def n_samples(self) -> float:
        """The number of rows in any of the trees that grow together."""
        return self.bag_rows if self.shares_bag else self.n_train_rows

    @property
    def listed_share(self) -> float:
        """The share of a column's rows that are outside its fullest bin."""
        return 1 - 1 / max(self.mean_bins, 2) if self.stored_share is None else self.stored_share

    @property
    def chain_length(self) -> float:
        """How many splits a tree takes to peel off its rows, if the columns are sparse."""
        return 0 if self.stored_share is None else 3 / max(self.stored_share, 3 / self.bag_rows)

    @property
    def max_batch(self) -> int:
        """How many forests may share lanes. Their workspace grows with the rows."""
        most = max(_MAX_LANE_ROWS // self.n_rows, LANES)
        return min(self.n_forests, _MAX_FORESTS, most)

    @property
    def fits_sorted(self) -> bool:
        """Whether the sorted search can take the job at all. Its tables grow with the outputs."""
        n_rows = max(self.n_rows, self.n_train_rows)
        n_values = n_rows * (1 + self.n_outputs) * max(self.max_batch, LANES)
        is_small = n_rows <= MAX_SORTED_ROWS and n_values <= _MAX_TABLE_VALUES
        return is_small and self.stored_share is None

    @property
    def fits_buckets(self) -> bool:
        """Whether the search by buckets can take the job at all."""
        n_rows = max(self.n_rows, self.n_train_rows)
        return n_rows <= MAX_BUCKET_ROWS and self.n_outputs <= MAX_BUCKET_CLASSES


def choose_strategy(shape: JobShape) -> Strategy:
    """Send each node to the search that is fastest for its number of rows."""
    few = np.arange(1.0, min(shape.n_train_rows, MAX_SMALL_SIZE) + 1)
    max_small_rows = int((_small_cycles(shape, few) < _histogram_cycles(shape, few)).sum())
    plain = Strategy(
        max_small_rows,
        shares_small_bins=_shares_small_bins(shape),
        likely_splits=_likely_splits(shape, shape.min_node_size),
    )
    if shape.max_batch < 2:
        return plain
    # Lanes pay only if they serve more than the root and its largest children.
    rows = np.ceil(np.geomspace(1, shape.bag_rows * 0.6, 100))
    for_lanes = rows[_lane_cycles(shape) < _plain_cycles(shape, rows)]
    if not len(for_lanes):
        return plain
    sorts_rows = _sorted_cycles(shape) < _bucket_cycles(shape)
    caches_all = _caches_all(shape, sorts_rows)
    # With little work to share, forests had better queue for one vector that stays cached.
    queues = caches_all and not sorts_rows and shape.stored_share is None and shape.mtry <= LANES
    return plain._replace(
        min_lane_rows=int(for_lanes[0]),
        min_step_rows=int(for_lanes[0] * 0.6 * min(shape.n_forests, LANES)),
        sorts_rows=sorts_rows,
        caches_all_scans=caches_all,
        max_passes=1 if queues else plain.max_passes,
        max_lane_splits=_likely_splits(shape, max(int(for_lanes[0]), shape.min_node_size)),
    )


def check_strategy(strategy: Strategy, shape: JobShape) -> None:
    """Raise ValueError if a search would get more than its bit layouts can hold."""
    fits = shape.fits_sorted if strategy.sorts_rows else shape.fits_buckets
    if strategy.min_lane_rows != NO_LANES and not fits:
        raise ValueError(f"{strategy} cannot take {shape}.")


def tree_cycles(shape: JobShape) -> float:
    """Estimate the cost of one tree of one forest."""
    fewest = min(max(2.0, shape.min_node_size * _IN_BAG_SHARE), shape.bag_rows)
    log_rows, step = np.linspace(np.log(fewest), np.log(shape.bag_rows), 24, retstep=True)
    rows = np.exp(log_rows)
    # Splits on noise are lopsided, which makes for about 2.5 times the nodes of an even tree.
    n_nodes = (2.5 * shape.bag_rows / rows + shape.chain_length) * step
    cycles = np.minimum(_plain_cycles(shape, rows), _lane_cycles(shape))
    return float(n_nodes @ cycles + cycles[-1])


def _likely_splits(shape: JobShape, smallest: int) -> int:
    """Allow five times the usual number, and a long chain of splits that each peel off one bin."""
    chain = 2048 if shape.stored_share is None else 32 / max(shape.stored_share, 1 / shape.n_rows)
    return min(shape.n_train_rows, max(2048, int(chain)) + 8 * shape.n_train_rows // smallest)


def _shares_small_bins(shape: JobShape) -> bool:
    """Tell whether the smallest nodes of all forests have, together, more rows than X."""
    return shape.n_forests * min(max(shape.min_node_size, 5), MAX_SMALL_SIZE) > 2 * shape.n_rows


def _caches_all(shape: JobShape, sorts_rows: bool) -> bool:
    if sorts_rows:
        return shape.n_columns * shape.n_rows <= _MAX_CACHED_CELLS
    n_entries = shape.n_columns * shape.n_samples * shape.listed_share
    return n_entries <= _MAX_CACHED_ENTRIES and _times_drawn(shape) > 0.25


def _times_drawn(shape: JobShape) -> float:
    """Return how often a column is a candidate in the large nodes of a tree."""
    return (shape.chain_length or 15) * shape.mtry / shape.n_columns


def _plain_cycles(shape: JobShape, rows: Floats) -> Floats:
    """Return the cost of nodes of so many rows, outside the lanes."""
    by_histograms = _histogram_cycles(shape, rows)
    search = np.minimum(_small_cycles(shape, rows), by_histograms)
    search += shape.category_share * (by_histograms - search)
    return np.asarray(search + _NODE_CYCLES + _ROW_CYCLES * rows)


def _small_cycles(shape: JobShape, rows: Floats) -> Floats:
    n_tried = np.full_like(rows, shape.mtry)
    if shape.n_outputs == 1:  # The search stops once it meets the best possible partition.
        n_tried = np.minimum(n_tried, 1.55 ** np.minimum(rows, 40))
    reading = (1.2 if shape.stored_share is None else 5) * rows + 12
    reading *= 0.4 if _shares_small_bins(shape) else 1
    sorting = 0.4 * rows**2 + (12 if shape.n_outputs == 1 else 20) * rows
    cycles = n_tried * reading + np.ceil(n_tried / LANES) * sorting + 12 * rows
    return np.where(rows <= MAX_SMALL_SIZE, cycles, np.inf)


def _histogram_cycles(shape: JobShape, rows: Floats) -> Floats:
    n_read = rows
    if shape.stored_share is not None:  # All of a column's entries, each at twice the cost.
        n_read = np.full_like(rows, 2 * shape.stored_share * shape.n_rows)
    return shape.mtry * (1.6 * n_read + (8 * shape.n_outputs - 4) * shape.mean_bins + 90)


def _lane_cycles(shape: JobShape) -> float:
    """Return the cost of a node in a lane, which does not depend on its rows."""
    return min(_sorted_cycles(shape), _bucket_cycles(shape)) + 450 + 0.15 * shape.n_samples


def _sorted_cycles(shape: JobShape) -> float:
    if not shape.fits_sorted or shape.max_batch < 2:
        return np.inf
    n_numeric, n_planes = shape.mtry * (1 - shape.category_share), 1 + shape.n_outputs
    listed, n_pairs = shape.n_samples * shape.listed_share, math.ceil(n_planes / 2)
    # The prefilter passes as many blocks as there are in so many scans, and more among ties.
    passed = 4 + (2 + shape.n_train_rows / 250) * math.log1p(n_numeric / 4)
    passed = min(n_numeric, passed + n_numeric / max(2 * shape.mean_bins, 1))
    passes = n_numeric * 1.5 * n_pairs + passed * (1.2 + 1.3 * n_planes)
    if shape.n_samples * n_pairs * LANES * 4 > _CPU_CACHE_BYTES:
        passes *= 1.4
    categories = (shape.mtry - n_numeric) * n_planes * (1.5 * listed + 200)
    per_vector = listed * passes + 40 * n_numeric + 10 * n_planes * shape.n_samples + categories
    return _per_node(shape, per_vector, 2.6 * listed, sorts_rows=True)


def _bucket_cycles(shape: JobShape) -> float:
    is_worthwhile = shape.n_train_rows >= _MIN_BUCKET_ROWS or not shape.fits_sorted
    if not is_worthwhile or shape.max_batch < 2 or not shape.fits_buckets:
        return np.inf
    listed, shares_pass = (
        shape.n_samples * shape.listed_share,
        shape.has_two_classes and shape.max_batch > LANES,
    )
    n_quartets = 0.5 if shares_pass else math.ceil(shape.n_outputs / 4)
    adding = 1.5 * n_quartets * (listed + BLOCK / 2 * min(listed, shape.mean_bins))
    scoring = (shape.mean_bins + BLOCK) * (6 + 6 * shape.n_outputs) + 100
    per_vector = shape.mtry * (adding + scoring) + 3 * n_quartets * shape.n_samples
    # With few bins, a step of the listing often waits for the one before.
    listing = (4 + 20 / max(shape.mean_bins, 2)) * listed + 10 * shape.mean_bins
    n_read = shape.n_samples if shape.stored_share is None else listed
    return _per_node(shape, per_vector, listing + 4 * n_read, sorts_rows=False)


def _per_node(shape: JobShape, per_vector: float, per_listing: float, sorts_rows: bool) -> float:
    """Count in the idle lanes, and each node's share of listing the candidates."""
    n_busy = 0.75 * shape.max_batch
    is_new = math.exp(-_times_drawn(shape)) if _caches_all(shape, sorts_rows) else 1
    return float(per_vector / min(n_busy, 0.9 * LANES) + is_new * shape.mtry * per_listing / n_busy)
