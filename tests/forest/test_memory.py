"""A fit takes what it needs, and is refused only if that is not there."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal

from sklearn_permsel import CVPermutationImportance, PermutationSelector


@pytest.fixture
def set_available(monkeypatch):
    def set_available(n_bytes):
        monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=n_bytes))

    return set_available


def fit_and_measure(selector, n_rows, n_features):
    """Return the importances and the peak of all that was allocated, written to or not."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_rows, n_features)), rng.normal(size=n_rows)
    selector.set_params(random_state=0).fit(X, y)  # Compiles.
    tracemalloc.start()
    try:
        return selector.fit(X, y).feature_importances_, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def tall_selector(n_jobs=1):
    return PermutationSelector(n_permutations=31, n_estimators=2, min_node_size=1, n_jobs=n_jobs)


def test_the_lanes_take_a_few_bytes_for_each_row_and_forest():
    """A whole tree for each forest would take 88, and 64 more with room for categories."""
    assert fit_and_measure(tall_selector(), 20_000, 5)[1] < 88 * 20_000 * 32


def test_threads_take_turns_if_memory_is_short(set_available):
    expected, alone = fit_and_measure(tall_selector(), 20_000, 5)
    set_available(alone)
    found, together = fit_and_measure(tall_selector(2), 20_000, 5)
    assert together < 1.25 * alone
    assert_array_equal(found, expected)


def test_trees_that_cannot_fit_are_refused(set_available):
    set_available(3 * 10**6)  # Room for X and the responses.
    with pytest.raises(MemoryError, match=r"Growing the trees needs about 0.0\d\d GB"):
        fit_and_measure(tall_selector().set_params(n_permutations=15), 20_000, 5)


def test_a_fit_is_not_refused_if_it_fits(set_available):
    selector = CVPermutationImportance(n_estimators=20)
    expected, peak = fit_and_measure(selector, 2000, 500)
    set_available(peak)
    assert_array_equal(fit_and_measure(selector, 2000, 500)[0], expected)
