"""A verbose fit says that it is compiling, when and only when it is."""

import numba
import pytest
from numba.core.event import trigger_event

from sklearn_permsel import PermutationSelector
from sklearn_permsel._forest import tasks
from sklearn_permsel._forest._compiler import entry_point, kernel
from sklearn_permsel._parallel import Runner
from sklearn_permsel.datasets import make_correlated_groups


@kernel
def double(number):
    return 2 * number


def quadruple(number):
    return double(double(number))


@pytest.fixture
def count_notices(capsys, monkeypatch, tmp_path):
    """Run tasks on a tiny engine, as a fresh process would with the test's own cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def count(verbose=True, n_jobs=1, compiler=entry_point):
        compiled = compiler(quadruple)
        with Runner(n_jobs, verbose, "") as runner:
            results = runner.map(lambda _, task: compiled(task), None, range(4), "threads")
            assert list(results) == [0, 4, 8, 12]
        return capsys.readouterr().err.count("Compiling")

    return count


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_compiling_is_announced_once_and_loading_is_not(count_notices, n_jobs):
    assert [count_notices(n_jobs=n_jobs) for _ in range(2)] == [1, 0]


def test_a_quiet_fit_announces_nothing(count_notices):
    assert count_notices(verbose=False) == 0


def test_another_packages_compiling_is_not_announced(count_notices):
    assert count_notices(compiler=numba.njit) == 0


def test_a_verbose_fit_knows_the_real_engine(monkeypatch, capsys):
    def pretend_to_compile(*_, engine=tasks.grow_trees):
        with trigger_event("numba:compile", {"dispatcher": engine}):
            raise InterruptedError

    monkeypatch.setattr(tasks, "grow_trees", pretend_to_compile)
    with pytest.raises(InterruptedError):
        PermutationSelector(verbose=True).fit(*make_correlated_groups(random_state=0)[:2])
    assert capsys.readouterr().err.count("Compiling") == 1
