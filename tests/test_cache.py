"""`memory` recalls a fit only while the user's code is unchanged."""

import sys
import threading
from types import ModuleType

import numpy as np
import pytest
from joblib import Memory
from numpy.testing import assert_array_equal
from sklearn.linear_model import Ridge

from sklearn_permsel import (
    CVPermutationImportance,
    IterativePermutationSelector,
    PermutationSelector,
)
from sklearn_permsel._parallel import Runner
from sklearn_permsel.datasets import make_correlated_groups

X, Y, _ = make_correlated_groups(60, 6, 1, random_state=0)
PREAMBLE = """
import functools
import numpy as np
from sklearn.linear_model import Ridge
model, importance = Ridge(), "auto"
"""
# In each, every importance is the number that replaces VALUE.
PROGRAMS = {
    "function": "def importance(fitted): return np.full(6, VALUE)",
    "lambda": "importance = lambda fitted: [VALUE for _ in range(6)]",
    "global": "level = VALUE\ndef importance(fitted): return [level for _ in range(6)]",
    "default": "def importance(fitted, level=VALUE): return [level] * 6",
    "closure": "importance = (lambda level: lambda fitted: [level] * 6)(VALUE)",
    "partial": "importance = functools.partial(lambda level, fitted: [level] * 6, VALUE)",
    "recursive helper": """
@functools.cache
def levels(count): return [*levels(count - 1), VALUE] if count else []
def importance(fitted): return levels(6)
""",
    "estimator": """
class Model(Ridge):
    @staticmethod
    def level(): return VALUE
    @property
    def feature_importances_(self): return [self.level()] * 6
model = Model()
""",
}


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_edited_code_is_run_and_unchanged_code_is_recalled(tmp_path, monkeypatch, program):
    def importances(value):
        module = ModuleType("analysis")
        monkeypatch.setitem(sys.modules, "analysis", module)
        exec(PREAMBLE + program.replace("VALUE", str(value)), vars(module))
        selector = PermutationSelector(
            module.model, importance=module.importance, n_permutations=1, memory=str(tmp_path)
        )
        return selector.fit(X, Y).feature_importances_

    assert_array_equal(importances(1), 1)
    assert_array_equal(importances(2), 2)
    monkeypatch.setattr(Runner, "map", lambda *_: pytest.fail("The cache was not used."))
    assert_array_equal(importances(1), 1)


def test_code_that_cannot_be_described_runs_without_the_cache(tmp_path):
    lock = threading.Lock()
    selector = PermutationSelector(
        Ridge(), importance=lambda _: [lock.locked()] * 6, n_permutations=1, memory=str(tmp_path)
    )
    with pytest.warns(UserWarning, match="memory is not used"):
        assert_array_equal(selector.fit(X, Y).feature_importances_, 0)
        with lock:
            assert_array_equal(selector.fit(X, Y).feature_importances_, 1)


@pytest.mark.parametrize(
    "kind", [PermutationSelector, CVPermutationImportance, IterativePermutationSelector]
)
def test_a_memory_mapped_cache_gives_the_same_plain_arrays(tmp_path, kind):
    selector = kind(n_estimators=10, random_state=0)
    expected = selector.fit(X, Y).feature_importances_
    selector.set_params(memory=Memory(tmp_path, mmap_mode="r", verbose=0))
    for _ in range(2):
        found = selector.fit(X, Y).feature_importances_
        assert_array_equal(found, expected)
        assert type(found) is np.ndarray and found.flags.writeable
