"""Running tasks where joblib would, in order, behind one progress bar."""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from multiprocessing.pool import ThreadPool
from typing import Any, Self, TypeVar

import joblib
import sklearn.utils.parallel
from joblib.parallel import ThreadingBackend, get_active_backend

Item = TypeVar("Item")
Result = TypeVar("Result")

_BAR_STEPS, _BAR_FORMAT = 100, "{l_bar}{bar}| {elapsed}<{remaining}"
_MAX_LOSSES = 3
_BATCH_TASKS_PER_WORKER = 16
_TASKS_AHEAD_PER_THREAD = 4  # More results would only pile up in front of a slow reader.

# An entry for each task of a verbose fit that is running in this process, which may be a worker.
_verbose_tasks: list[None] = []


@dataclass
class _Parcel:
    """What all tasks share.

    joblib sends an argument to each Dask worker only once if it can be weakly referenced and
    calls itself large.
    """

    contents: Any
    verbose: bool = False

    def __sizeof__(self) -> int:
        return 2**30


def _open_and_run(function: Callable[[Any, Any], Result], parcel: _Parcel, task: Any) -> Result:
    running = _verbose_tasks if parcel.verbose else []
    running.append(None)
    try:
        return function(parcel.contents, task)
    finally:
        running.pop()


def say_if_verbose(message: str) -> None:
    """From within a task, print a line above the progress bar."""
    if _verbose_tasks:
        from tqdm import tqdm

        tqdm.write(message, file=sys.stderr)


def _map_on_threads(
    function: Callable[[Any], Result], tasks: Sequence[Any], n_threads: int
) -> Iterator[Result]:
    """Yield each result at once. joblib looks only every 10 ms, which is long for a short job."""
    with ThreadPool(n_threads) as pool:
        started = (pool.apply_async(function, (task,)) for task in tasks)
        results = deque(islice(started, _TASKS_AHEAD_PER_THREAD * n_threads))
        while results:
            results[0].wait(0.1)  # A wait without a limit can miss Ctrl-C.
            if results[0].ready():
                results.extend(islice(started, 1))
                yield results.popleft().get()


@contextmanager
def _cancelled_on_exit(results: Iterable[Any]) -> Iterator[None]:
    """Stop joblib's generator. Left half read, as by Ctrl-C, it warns from its finaliser."""
    try:
        yield
    finally:
        if isinstance(results, Generator):
            with suppress(CancelledError):
                results.throw(CancelledError())


class Runner:
    """Runs the tasks of one fit."""

    def __init__(self, n_jobs: int | None, verbose: bool, title: str) -> None:
        self._n_jobs, self._verbose, self._title = n_jobs, verbose, title
        self._bar: Any = None
        # Shares of the whole fit: what is done, and where the present portion ends.
        self._done, self._end = 0.0, 1.0

    def __enter__(self) -> Self:
        if self._verbose:
            # Imported late, because in a notebook without widgets the import itself warns.
            from tqdm.auto import tqdm

            # Redrawn only when it has moved, since a log keeps every drawing.
            self._bar = tqdm(total=_BAR_STEPS, miniters=1, desc=self._title, bar_format=_BAR_FORMAT)
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            self._advance(1)
        if self._bar is not None:
            self._bar.close()

    @contextmanager
    def portion(self, share: float) -> Iterator[None]:
        """Let the work inside fill this share of what is left of the enclosing portion.

        So the bar only moves forward, although the number of tasks is not known in advance.
        """
        outer_end = self._end
        self._end = self._done + share * (outer_end - self._done)
        yield
        self._advance(1)
        self._end = outer_end

    def each(self, items: Sequence[Item]) -> Iterator[Item]:
        """Yield the items, giving the work on each an equal portion."""
        for n_done, item in enumerate(items):
            with self.portion(1 / (len(items) - n_done)):
                yield item

    def _advance(self, share: float) -> None:
        self._done += share * (self._end - self._done)
        if self._bar is not None:
            self._bar.update(max(0, round(self._done * _BAR_STEPS) - self._bar.n))

    def map(
        self,
        function: Callable[[Any, Any], Result],
        shared: Any,
        tasks: Sequence[Any],
        prefer: str | None = None,
    ) -> Iterator[Result]:
        """Yield `function(shared, task)` for each task.

        `prefer="threads"` is for compiled code, which gets no scikit-learn configuration.
        """
        n_done, n_losses = 0, 0
        while n_done < len(tasks):
            try:
                parcel = _Parcel(shared, self._verbose)
                results = self._dispatch(function, parcel, tasks[n_done:], prefer)
                with _cancelled_on_exit(results):
                    for result in results:
                        self._advance(1 / (len(tasks) - n_done))
                        n_done += 1
                        yield result
            except CancelledError:
                # Dask reruns a dead worker's tasks, but cannot replace a parcel that only it held.
                n_losses += 1
                if n_losses > _MAX_LOSSES:
                    raise

    def map_in_process(
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """Yield `function(item)` without leaving this process, so arrays can change in place."""
        n_threads = min(self._count_threads(), len(items))
        if n_threads < 2:
            return map(function, items)
        return _map_on_threads(function, items, n_threads)

    def _count_threads(self) -> int:
        """Under another backend, `n_jobs` counts workers that may be on other machines."""
        backend, default_n_jobs = get_active_backend(prefer="threads")
        if not isinstance(backend, ThreadingBackend):
            return 1
        return int(backend.effective_n_jobs(self._n_jobs or default_n_jobs))

    def _dispatch(
        self,
        function: Callable[[Any, Any], Result],
        parcel: _Parcel,
        tasks: Sequence[Any],
        prefer: str | None,
    ) -> Iterable[Result]:
        """Run all the tasks or, if the backend holds results back until the end, the first few."""
        backend = get_active_backend(prefer=prefer)[0]
        if prefer == "threads" and isinstance(backend, ThreadingBackend):
            return self.map_in_process(partial(_open_and_run, function, parcel), tasks)
        # scikit-learn's version resets the process's warning filters in every task, and threads
        # that do so at once can lose some.
        library = joblib if prefer == "threads" else sklearn.utils.parallel
        streams = backend.supports_return_generator
        if not streams:
            tasks = tasks[: _BATCH_TASKS_PER_WORKER * joblib.effective_n_jobs(self._n_jobs)]
        parallel = library.Parallel(
            self._n_jobs, prefer=prefer, return_as="generator" if streams else "list"
        )
        return parallel(library.delayed(_open_and_run)(function, parcel, task) for task in tasks)
