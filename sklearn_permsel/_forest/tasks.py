"""Jobs cut into short tasks. Their results, added in order, do not depend on who ran them."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.pool import ThreadPool
from threading import Semaphore
from typing import Any, NamedTuple

import numpy as np

from .._memory_limit import available_memory, require_memory
from ._compiler import LANES
from .arrays import Floats, Int64s, UInt64s
from .cost_model import JobShape, tree_cycles
from .grower import Workspaces, allocate_workspaces, grow_trees
from .importance import allocate_table, allocate_updates
from .job import NO_LANES, PREDICTIONS, ROW_LOSSES, Job

# Indices into a job's flattened table of totals, and the amounts to add there. If the job
# `fills_table`, there are no indices, and an amount for each total.
TaskResult = tuple[Int64s, Floats]

_USUAL_CYCLES = 6e7  # Long enough to hide Python's overhead, short enough to share out evenly.
_USUAL_TASKS, _MIN_CYCLES = 64, 1.5e7  # A short job gets shorter tasks, to keep many threads busy.
_CYCLES_PER_TOTAL = 200  # Long enough to hide the cost of a task's own table.
_LONG_CYCLES = 5e8  # Beyond this, Ctrl-C should not wait for the task.
_MAX_CYCLES = 1e10  # Beyond this, the forests are divided between tasks.
_UPDATE_BYTES = 16


class Task(NamedTuple):
    """Some trees of some forests of one job."""

    job: int
    forests: slice
    seeds: UInt64s
    is_long: bool


def plan_tasks(number: int, job: Job, shape: JobShape, seeds: UInt64s) -> list[Task]:
    """Cut up a job that grows one tree of each forest from each seed."""
    cycles, uses_lanes = tree_cycles(shape), job.strategy.min_lane_rows != NO_LANES
    most = min(int(_MAX_CYCLES / cycles), shape.max_batch if uses_lanes else shape.n_forests)
    multiple = LANES if uses_lanes else 1
    if most < shape.n_forests:
        most = max(1, most // multiple) * multiple
    n_parts = math.ceil(shape.n_forests / most)
    n_forests = min(math.ceil(shape.n_forests / (n_parts * multiple)) * multiple, shape.n_forests)
    task_cycles = _task_cycles(job, cycles * shape.n_forests * len(seeds))
    n_trees = min(max(1, round(task_cycles / (cycles * n_forests))), len(seeds))
    is_long = cycles * n_forests * n_trees > _LONG_CYCLES
    return [
        Task(number, slice(forest, forest + n_forests), seeds[first : first + n_trees], is_long)
        for first in range(0, len(seeds), n_trees)
        for forest in range(0, shape.n_forests, n_forests)
    ]


def _task_cycles(job: Job, job_cycles: float) -> float:
    usual = min(max(job_cycles / _USUAL_TASKS, _MIN_CYCLES), _USUAL_CYCLES)
    return max(usual, job.settings.fills_table * _CYCLES_PER_TOTAL * math.prod(table_shape(job)))


class SharedJobs:
    """What the tasks in one process share: the jobs, and the memory to work in."""

    def __init__(self, jobs: list[Job], first: Task) -> None:
        """Raise MemoryError if there is no room for even the first task."""
        self.jobs, self._first = [read_only(job) for job in jobs], first
        job = _narrow(self.jobs[first.job], first.forests)
        # Memory costs nothing until it is written, so allocating is a cheap way to measure.
        workspaces = allocate_workspaces(job)
        n_bytes = _count_bytes(workspaces)
        require_memory(n_bytes // 3, "Growing the trees")  # The rest is room for unusual trees.
        n_bytes += _UPDATE_BYTES * _capacity(job, first)
        self._permits = Semaphore(max(1, available_memory() // n_bytes))
        self._spares = deque([((first.job, len(job.y)), workspaces)])

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedJobs, (self.jobs, self._first)

    @contextmanager
    def lend_workspaces(self, task: Task, job: Job) -> Iterator[Workspaces]:
        """Wait until there is memory. Reuse a spare if it fits, since fresh memory is slow."""
        kind, spare_kind, workspaces = (task.job, len(job.y)), None, None
        with self._permits:
            with suppress(IndexError):
                spare_kind, workspaces = self._spares.pop()
            if workspaces is None or spare_kind != kind:
                del workspaces
                workspaces = allocate_workspaces(job)
            yield workspaces
            self._spares.append((kind, workspaces))


MapTasks = Callable[[Callable[[Any, Any], TaskResult], Any, list[Any]], Iterator[TaskResult]]
"""Takes `function`, `shared` and `tasks`, and yields each `function(shared, task)`, in order."""


def run_tasks(jobs: list[Job], tasks: list[Task], map_tasks: MapTasks) -> Iterator[TaskResult]:
    """Yield each task's result, or raise MemoryError if there is no room for even one task."""
    return map_tasks(_run_task, SharedJobs(jobs, tasks[0]), tasks)


def _run_task(shared: SharedJobs, task: Task) -> TaskResult:
    if not task.is_long:
        return _grow_task(shared, task)
    # Compiled code is deaf to Ctrl-C, but a thread that waits for it is not.
    with ThreadPool(1) as helper:
        result = helper.apply_async(_grow_task, (shared, task))
        while not result.ready():
            result.wait(0.1)  # A wait without a limit can miss the signal.
        return result.get()


def _grow_task(shared: SharedJobs, task: Task) -> TaskResult:
    job = _narrow(shared.jobs[task.job], task.forests)
    with shared.lend_workspaces(task, job) as workspaces:
        indices, amounts = grow(job, task.seeds, workspaces, _capacity(job, task))
    if task.forests.start:
        indices += task.forests.start * math.prod(table_shape(job)[1:])
    return indices, amounts


def grow(job: Job, seeds: UInt64s, workspaces: Workspaces, capacity: int) -> TaskResult:
    """Call the compiled code on a `read_only` job, and again if the updates exceed `capacity`."""
    updates = (allocate_table if job.settings.fills_table else allocate_updates)(capacity)
    grow_trees(job, read_only(seeds), *workspaces, updates)
    if job.settings.fills_table:
        return updates.indices, updates.amounts
    length = int(updates.length[0])
    if length > capacity:
        return grow(job, seeds, workspaces, length)
    return updates.indices[:length], updates.amounts[:length]


def table_shape(job: Job) -> tuple[int, ...]:
    """Return the shape of the job's table of totals."""
    (n_forests, n_rows), n_features = job.y.shape, job.columns.n_features
    if job.settings.measure == PREDICTIONS:
        return n_forests, n_rows, job.encoding.n_outputs + 1
    return (n_features, n_rows) if job.settings.measure == ROW_LOSSES else (n_forests, n_features)


def _capacity(job: Job, task: Task) -> int:
    """Guess generously how many updates a task makes."""
    if job.settings.fills_table:
        return math.prod(table_shape(job))
    n_held_out = len(job.held_out.rows) or job.y.shape[1] // 2
    per_tree = {
        ROW_LOSSES: min(job.columns.n_features, 40) * job.settings.n_repeats * n_held_out,
        PREDICTIONS: (job.encoding.n_outputs + 1) * n_held_out,
    }.get(job.settings.measure, min(job.strategy.likely_splits, len(job.sampler.rows)))
    return len(task.seeds) * len(job.y) * per_tree


def _narrow(job: Job, forests: slice) -> Job:
    """Keep only some of a job's forests."""
    if forests == slice(0, len(job.y)):
        return job
    sampler, inputs = job.sampler, job.lane_inputs
    if len(sampler.guide) > 1:
        sampler = sampler._replace(
            cumulative=sampler.cumulative[forests], guide=sampler.guide[forests]
        )
    inputs = inputs._replace(quantized_y=inputs.quantized_y[forests])
    return job._replace(y=job.y[forests], sampler=sampler, lane_inputs=inputs)


def _count_bytes(part: Any) -> int:
    return sum(map(_count_bytes, part)) if isinstance(part, tuple) else getattr(part, "nbytes", 0)


def read_only(part: Any) -> Any:
    """Give all arrays one Numba type, be they writable or mapped, so that one compile serves."""
    if isinstance(part, tuple):
        return type(part)(*map(read_only, part))
    if isinstance(part, np.ndarray):
        part = np.ascontiguousarray(part).view()
        part.flags.writeable = False
    return part
