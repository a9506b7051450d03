"""A job cut into short tasks. Their results, added in order, do not depend on who ran them."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .allocation import allocate, allocate_scoring
from .block import grow_block
from .costs import Shape, tree_cycles
from .job import PREDICTIONS, ROW_RISES, Job
from .lanes.allocation import allocate_lanes
from .lanes.workspace import LaneWorkspace
from .simd import WIDE_LANES
from .workspace import Records, ScoringScratch, Workspace

CellAmounts = tuple[NDArray[np.int64], NDArray[np.float64]]
Workspaces = tuple[Workspace, LaneWorkspace | None, ScoringScratch | None]

# Long enough to hide Python's overhead, short enough to share out evenly.
_USUAL_CYCLES = 6e7
# Beyond this, Ctrl-C should not wait for the task.
_LONG_CYCLES = 5e8
# Beyond this, a tree's forests are split between tasks.
_MAX_CYCLES = 1e10


class Task(NamedTuple):
    """Some trees of some forests of one job."""

    job: int
    forests: slice
    seeds: NDArray[np.uint64]
    is_long: bool = False


def plan_tasks(job: int, shape: Shape, seeds: NDArray[np.uint64], uses_lanes: bool) -> list[Task]:
    """Cut up a job that grows one tree of each forest from each seed."""
    cycles, unit = tree_cycles(shape), WIDE_LANES if uses_lanes else 1
    most = min(int(_MAX_CYCLES / cycles), shape.most_together if uses_lanes else shape.n_forests)
    most = shape.n_forests if most == shape.n_forests else max(1, most // unit) * unit
    n_parts = -(-shape.n_forests // most)
    n_forests = min(-(-shape.n_forests // (n_parts * unit)) * unit, shape.n_forests)
    n_trees = max(1, round(_USUAL_CYCLES / (cycles * n_forests)))
    is_long = cycles * n_forests > _LONG_CYCLES
    return [
        Task(job, slice(forest, forest + n_forests), seeds[first : first + n_trees], is_long)
        for first in range(0, len(seeds), n_trees)
        for forest in range(0, shape.n_forests, n_forests)
    ]


class Jobs:
    """Some jobs, and the workspaces that their finished tasks have left for the next ones."""

    def __init__(self, jobs: list[Job]) -> None:
        self.jobs = jobs
        self.spares: deque[tuple[tuple[int, int], Workspaces]] = deque()

    def __reduce__(self) -> tuple[Any, ...]:
        return Jobs, (self.jobs,)


def run_task(jobs: Jobs, task: Task) -> CellAmounts:
    """Grow the task's trees; return cells of the job's flat table, and what to add to them."""
    if not task.is_long:
        return _grow(jobs, task)
    # Compiled code is deaf to Ctrl-C, but a thread that waits for it is not.
    with ThreadPool(1) as helper:
        answer = helper.apply_async(_grow, (jobs, task))
        while not answer.ready():
            answer.wait(0.1)  # A wait without a limit can miss the signal.
        return answer.get()


def _grow(jobs: Jobs, task: Task) -> CellAmounts:
    job, seeds = _read_only(_narrow(jobs.jobs[task.job], task.forests)), _read_only(task.seeds)
    capacity = len(seeds) * _likely_records(job)
    with _workspaces(jobs, task.job, job) as workspaces:
        while True:
            records = Records(
                np.empty(capacity, np.int64), np.empty(capacity), np.zeros(1, np.int64)
            )
            grow_block(job, seeds, *workspaces, records)
            count = int(records.length[0])
            if count <= capacity:
                records.cells[:count] += task.forests.start * job.columns.n_features
                return records.cells[:count], records.amounts[:count]
            capacity = count


def allocate_workspaces(job: Job) -> Workspaces:
    """Make everything that `grow_block` writes to, but for the records."""
    work = allocate(job)
    return work, allocate_lanes(job, work.bags), allocate_scoring(job)


@contextmanager
def _workspaces(jobs: Jobs, number: int, job: Job) -> Iterator[Workspaces]:
    """Reuse a spare if it fits, because fresh memory is slow to touch."""
    kind, spare_kind = (number, len(job.codes)), None
    with suppress(IndexError):
        spare_kind, workspaces = jobs.spares.pop()
    if spare_kind != kind:
        workspaces = allocate_workspaces(job)
    yield workspaces
    jobs.spares.append((kind, workspaces))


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
    return job._replace(codes=job.codes[forests], seats=job.seats[forests], lottery=lottery)


def _read_only(part: Any) -> Any:
    """Give all arrays one Numba type, be they writable or mapped, so that one compile serves."""
    if isinstance(part, tuple):
        return type(part)(*map(_read_only, part))
    if isinstance(part, np.ndarray):
        part = np.ascontiguousarray(part).view()
        part.flags.writeable = False
    return part
