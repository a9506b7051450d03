"""What tasks hand back, how much of it waits, and what they leave behind."""

import gc
import itertools
import time

import numba
import pytest
from numpy.testing import assert_allclose

from sklearn_permsel import CVPermutationImportance
from sklearn_permsel._forest import forests, tasks
from sklearn_permsel._forest._compiler import entry_point
from sklearn_permsel._parallel import Runner
from sklearn_permsel.datasets import make_correlated_groups


def test_tables_of_several_tasks_add_up_to_the_listed_updates(monkeypatch):
    X, y, _ = make_correlated_groups(60, 100, random_state=0)
    selector = CVPermutationImportance(n_estimators=100, n_repeats=2, random_state=0)
    monkeypatch.setattr(tasks, "_task_cycles", lambda job, job_cycles: job_cycles / 5)
    from_tables = selector.fit(X, y).fold_importances_
    monkeypatch.setattr(forests, "_MAX_TABLE_SIZE", 0)
    assert_allclose(from_tables, selector.fit(X, y).fold_importances_, atol=1e-12)


def test_threads_wait_for_a_slow_reader():
    started = []
    results = Runner(2, False, "").map_in_process(lambda i: started.append(i) or i, range(100))
    assert next(results) == 0
    time.sleep(0.1)
    assert len(started) < 10
    assert list(results) == list(range(1, 100))


def test_the_bar_is_redrawn_only_when_it_moves(capsys, monkeypatch):
    clock = itertools.count(time.time())
    monkeypatch.setattr("tqdm.std.time", lambda: next(clock))
    with Runner(1, True, "") as runner:
        for _ in runner.each(range(2000)):
            pass
    assert 50 < capsys.readouterr().err.count("\r") < 110


def double(number):
    return 2 * number


@pytest.mark.parametrize("is_collecting", [False, True])
def test_compiling_leaves_the_garbage_collector_as_it_was(is_collecting, monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    try:
        (gc.enable if is_collecting else gc.disable)()
        assert entry_point(double)(2) == 4
        assert gc.isenabled() == is_collecting
    finally:
        gc.enable()
