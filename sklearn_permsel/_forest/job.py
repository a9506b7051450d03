"""All that the kernels read. Nothing here is written to while trees grow."""

from typing import TYPE_CHECKING, NamedTuple

from .arrays import Floats, Int32s, Int64s, UInt32s
from .columns import Columns
from .response import MAX_ROWS, Encoding
from .sampling import BootstrapSampler

if TYPE_CHECKING:
    from .batched.grower import LaneInputs

# What a job measures. Each fills a table of totals over the trees, of this shape:
IMPURITY = 0  # (forests, features): the fall in squared error.
PERMUTATION = 1  # (forests, features): the increase in mean held-out loss.
ROW_LOSSES = 2  # (features, rows): the increase in each held-out row's loss. One forest only.
PREDICTIONS = 3  # (forests, rows, outputs + 1): held-out predictions, then their number.

NO_LANES = 2**31


class Settings(NamedTuple):
    """The rules that every tree of a job follows."""

    mtry: int
    min_node_size: int
    measure: int
    n_repeats: int  # How often a feature is permuted among the held-out rows.
    majority_vote: bool  # Whether a leaf predicts its commonest class, or else its means.
    fills_table: bool = False  # Whether a task adds up its own updates, or else lists them.


class Strategy(NamedTuple):
    """Which search takes a node, by its distinct rows, and how much room to make.

    Every strategy grows correct forests. The cost model chooses one that is fast.
    """

    max_small_rows: int  # Up to here `split_small`, and above it `split_histogram`.
    min_lane_rows: int = NO_LANES  # From here on `batched`, in place of either.
    sorts_rows: bool = False  # Whether that uses `split_sorted`, or else `split_buckets`.
    min_step_rows: int = 0  # If the nodes in all lanes have fewer together, they leave the lanes.
    max_passes: int = 16  # Over a column, in one step. Further forests wait for a lane.
    caches_all_scans: bool = True
    shares_small_bins: bool = False  # See `small_bins`.
    max_lane_splits: int = MAX_ROWS  # In one tree. Nodes without room leave the lanes.
    max_stack_height: int = 64
    likely_splits: int = MAX_ROWS  # In one tree. A task that reports more runs again.


class HeldOut(NamedTuple):
    """What it takes to pass unseen rows down a tree."""

    rows: UInt32s  # Distinct. Empty for each tree's out-of-bag rows.
    value_starts: Int64s  # As in `BinnedFeatures`.
    bin_values: Floats


class Job(NamedTuple):
    """Forests on the same columns and training rows, one for each response."""

    columns: Columns
    y: Int32s  # (forests, rows), in fixed point.
    encoding: Encoding
    sampler: BootstrapSampler
    settings: Settings
    strategy: Strategy
    held_out: HeldOut
    lane_inputs: "LaneInputs"  # Only `batched` reads these.
