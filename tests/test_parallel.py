"""The result does not depend on who does the work, or on what else is going on."""

import _thread
import os
import signal
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn.base import clone
from threadpoolctl import threadpool_info, threadpool_limits

from sklearn_permsel import (
    CVPermutationImportance,
    ForwardPermutationSelector,
    IterativePermutationSelector,
    PermutationSelector,
    _parallel,
)
from sklearn_permsel._blas import one_blas_thread
from sklearn_permsel._forest import tasks
from sklearn_permsel._looks import combination
from sklearn_permsel.datasets import make_correlated_groups

X, Y, _ = make_correlated_groups(300, 200, random_state=0)
SELECTORS = [
    PermutationSelector(n_estimators=40, random_state=0),
    PermutationSelector(n_estimators=10, importance="permutation", min_node_size=1, random_state=0),
    CVPermutationImportance(random_state=0),
    IterativePermutationSelector(n_estimators=40, random_state=0),
    ForwardPermutationSelector(random_state=0),
]


def results(selector, n_jobs):
    return (
        clone(selector)
        .set_params(n_jobs=n_jobs)
        .fit(X, Y)
        .summary()
        .sort_index()
        .select_dtypes(["number", "bool"])
        .to_numpy(float)
    )


@pytest.mark.parametrize("selector", SELECTORS, ids=repr)
def test_any_n_jobs_and_backend_give_the_same_bits(selector):
    expected = results(selector, 1)
    for backend, n_jobs in [("threading", 2), ("threading", 5), ("loky", 2)]:
        with parallel_config(backend=backend):
            assert_array_equal(results(selector, n_jobs), expected)


@pytest.mark.parametrize(
    ("n_jobs", "config", "n_threads"),
    [(None, {}, 1), (3, {}, 3), (None, {"backend": "threading", "n_jobs": 3}, 3)],
)
def test_tasks_run_on_as_many_threads_as_asked_and_come_back_in_order(n_jobs, config, n_threads):
    def meet(barrier, task):
        barrier.wait(5)
        return task, threading.get_ident()

    runner = _parallel.Runner(n_jobs, False, "")
    with parallel_config(**config):
        found = list(runner.map(meet, threading.Barrier(n_threads), range(12), "threads"))
    order, threads = zip(*found, strict=True)
    assert order == tuple(range(12))
    assert len(set(threads)) == n_threads


def test_a_failed_task_raises_and_the_waiting_ones_never_start():
    def fail_first(started, task):
        started.append(task)
        time.sleep(0.01 * task / task)

    started = []
    with pytest.raises(ZeroDivisionError):
        list(_parallel.Runner(2, False, "").map(fail_first, started, range(1000), "threads"))
    n_started = len(started)
    time.sleep(0.1)
    assert len(started) <= n_started + 2 < 1000


def test_combining_the_looks_in_chunks_changes_no_bit(monkeypatch):
    found = []
    for n_cells in (1, 2**40):
        monkeypatch.setattr(combination, "_CELLS_PER_CHUNK", n_cells)
        found.append(results(SELECTORS[3], 2))
    assert_array_equal(*found)


def test_overlapping_searches_give_blas_its_threads_back():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, user_api="blas"):
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}


def test_concurrent_fits_do_not_disturb_each_other():
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(results, SELECTORS, [2] * len(SELECTORS)))
    for selector, found in zip(SELECTORS, together, strict=True):
        assert_array_equal(found, results(selector, 1))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_long_fit_and_a_refit_works(n_jobs):
    expected = results(SELECTORS[0], 1)
    selector = clone(SELECTORS[0]).set_params(n_estimators=20_000, n_jobs=n_jobs)
    threading.Timer(0.5, _thread.interrupt_main).start()
    start = time.perf_counter()
    with pytest.raises(KeyboardInterrupt):
        selector.fit(X, Y)
    assert time.perf_counter() - start < 2.5
    selector.set_params(n_estimators=40).fit(X, Y)
    assert_array_equal(
        selector.summary().sort_index().select_dtypes(["number", "bool"]).to_numpy(float), expected
    )


def test_ctrl_c_between_two_results_leaves_no_warning(recwarn):
    runner = _parallel.Runner(2, False, "")
    results = runner.map(lambda _, seconds: time.sleep(seconds), None, [0.02] * 500, "threads")
    next(results)
    del results  # As when the interrupt unwinds the code that reads them.
    assert not recwarn.list


def test_ctrl_c_does_not_wait_for_a_long_task(monkeypatch):
    def grow_slowly(*_):
        """Like compiled code, this does not notice the interrupt."""
        threading.Timer(0.1, _thread.interrupt_main).start()
        may_end.wait(5)

    may_end, start = threading.Event(), time.perf_counter()
    monkeypatch.setattr(tasks, "grow_trees", grow_slowly)
    monkeypatch.setattr(tasks, "_LONG_CYCLES", 0)
    with pytest.raises(KeyboardInterrupt):
        clone(SELECTORS[0]).fit(X, Y)
    may_end.set()
    assert time.perf_counter() - start < 2


def test_memory_does_not_grow_with_the_number_of_trees():
    def peak(n_estimators):
        tracemalloc.start()
        CVPermutationImportance(n_estimators=n_estimators).fit(X, Y)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(1)
    assert peak(3000) < 1.2 * peak(300)


@pytest.fixture(scope="module")
def cluster():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as local, Client(local) as client:
        yield client


@pytest.mark.filterwarnings("ignore")
def test_dask_gives_the_same_bits_and_sends_x_once(cluster, monkeypatch):
    selector = PermutationSelector(n_estimators=150, random_state=0)
    expected, sent = results(selector, 1), []

    def count_and_pickle(parcel):
        sent.append(1)
        return _parallel._Parcel, (parcel.contents,)

    monkeypatch.setattr(_parallel._Parcel, "__reduce__", count_and_pickle, raising=False)
    with parallel_config(backend="dask"):
        assert_array_equal(results(selector, -1), expected)
    assert len(sent) == 1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n_killed", [1, 2])
def test_killing_dask_workers_changes_nothing(cluster, monkeypatch, n_killed):
    selector = PermutationSelector(n_estimators=150, random_state=0)
    expected, run = results(selector, 1), _parallel.Runner.map
    cluster.wait_for_workers(2)
    workers = list(cluster.run(os.getpid).values())

    def run_and_kill(*args, **kwargs):
        for number, result in enumerate(run(*args, **kwargs)):
            for worker in workers[:n_killed] if number == 1 else []:
                os.kill(worker, signal.SIGKILL)
            yield result

    monkeypatch.setattr(_parallel.Runner, "map", run_and_kill)
    with parallel_config(backend="dask"):
        assert_array_equal(results(selector, -1), expected)
