"""A job cut into short tasks. Their results, added in order, do not depend on who ran them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .allocation import allocate
from .block import grow_block
from .costs import Shape, tree_cycles
from .job import PREDICTIONS, ROW_RISES, Job
from .lanes.allocation import allocate_lanes
from .simd import WIDE_LANES
from .workspace import Records

CellAmounts = tuple[NDArray[np.int64], NDArray[np.float64]]

# Long enough to hide Python's overhead, short enough to share out evenly.
_USUAL_CYCLES = 1.2e8
# The lanes' large workspace takes a few trees to pay for itself.
_LANE_TREES, _LANE_CYCLES = 8, 1e9
# Beyond this, a tree's forests are split between tasks.
_MAX_CYCLES = 1e10


class Task(NamedTuple):
    """Some trees of some forests of one job."""

    job: int
    forests: slice
    seeds: NDArray[np.uint64]


def plan_tasks(job: int, shape: Shape, seeds: NDArray[np.uint64], uses_lanes: bool) -> list[Task]:
    """Cut up a job that grows one tree of each forest from each seed."""
    cycles, unit = tree_cycles(shape), WIDE_LANES if uses_lanes else 1
    most = min(int(_MAX_CYCLES / cycles), shape.most_together if uses_lanes else shape.n_forests)
    most = shape.n_forests if most == shape.n_forests else max(1, most // unit) * unit
    n_parts = -(-shape.n_forests // most)
    n_forests = min(-(-shape.n_forests // (n_parts * unit)) * unit, shape.n_forests)
    wanted = min(_LANE_TREES * cycles * n_forests, _LANE_CYCLES) if uses_lanes else 0
    n_trees = max(1, round(max(_USUAL_CYCLES, wanted) / (cycles * n_forests)))
    return [
        Task(job, slice(first_forest, first_forest + n_forests), seeds[first : first + n_trees])
        for first in range(0, len(seeds), n_trees)
        for first_forest in range(0, shape.n_forests, n_forests)
    ]


def run_task(jobs: list[Job], task: Task) -> CellAmounts:
    """Grow the task's trees; return cells of the job's flat table, and what to add to them."""
    job = _read_only(_narrow(jobs[task.job], task.forests))
    capacity = len(task.seeds) * _likely_records(job)
    while True:
        records = Records(np.empty(capacity, np.int64), np.empty(capacity), np.zeros(1, np.int64))
        work = allocate(job)
        grow_block(job, _read_only(task.seeds), work, allocate_lanes(job, work.bags), records)
        count = int(records.length[0])
        if count <= capacity:
            records.cells[:count] += task.forests.start * job.columns.n_features
            return records.cells[:count], records.amounts[:count]
        capacity = count


def _likely_records(job: Job) -> int:
    """Guess generously for one tree of each forest: memory that is never written costs nothing."""
    per_row = {ROW_RISES: 8 * job.settings.n_repeats, PREDICTIONS: job.encoding.n_outputs + 1}
    return job.codes.size * per_row.get(job.settings.measure, 1)


def _narrow(job: Job, forests: slice) -> Job:
    lottery = job.lottery
    if len(lottery.guide) > 1:
        lottery = lottery._replace(
            cumulative=lottery.cumulative[forests], guide=lottery.guide[forests]
        )
    return job._replace(codes=job.codes[forests], lottery=lottery)


def _read_only(part: Any) -> Any:
    """Give all arrays one Numba type, be they writable or mapped, so that one compile serves."""
    if isinstance(part, tuple):
        return type(part)(*map(_read_only, part))
    if isinstance(part, np.ndarray):
        part = np.ascontiguousarray(part).view()
        part.flags.writeable = False
    return part
