"""`max_samples` and `bootstrap`. test_agreement_with_r compares them with ranger's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from selectors_under_test import SINGLE_TESTS, quick
from sklearn.linear_model import Ridge

from sklearn_permsel import CVPermutationImportance, PermutationSelector
from sklearn_permsel._parallel import Runner
from sklearn_permsel.datasets import make_correlated_groups

X, Y, _ = make_correlated_groups(101, 12, 1, random_state=0)
ROWS = np.arange(101)
WEIGHTED = {"case_weight": 1 + ROWS % 2}
OUT_OF_BAG = {"importance": "permutation", "bootstrap": False}


def importances(kind, fit_params=(), **parameters):
    return quick(kind, **parameters).fit(X, Y, **dict(fit_params)).feature_importances_


@pytest.mark.parametrize(
    ("selector", "fit_params", "message"),
    [
        (PermutationSelector(max_samples=0), {}, "max_samples must be"),
        (PermutationSelector(max_samples=1.5), {}, "max_samples must be"),
        (PermutationSelector(max_samples=True), {}, "max_samples must be"),
        (CVPermutationImportance(max_samples="half"), {}, "max_samples must be"),
        (CVPermutationImportance(bootstrap="no"), {}, "bootstrap must be"),
        (PermutationSelector(max_samples=102), {}, "more than the 101 rows"),
        (PermutationSelector(max_samples=60), {"case_weight": ROWS % 2}, "than the 50 rows"),
        (CVPermutationImportance(max_samples=51), {}, "more than the 50 rows"),
        (
            CVPermutationImportance(
                cv=[(ROWS[:80], ROWS[80:]), (ROWS[80:], ROWS[:80])], max_samples=30, adjust_for=[5]
            ),
            {},
            "more than the 21 rows",
        ),
        (PermutationSelector(max_samples=1), {}, "No tree could split"),
        (CVPermutationImportance(max_samples=0.1), {}, "No tree could split"),
        (PermutationSelector(**OUT_OF_BAG), {}, "out-of-bag .* leaves 0"),
        (PermutationSelector(**OUT_OF_BAG, max_samples=100), {}, "out-of-bag .* leaves 1"),
        (PermutationSelector(bootstrap=False), WEIGHTED, "case_weight would have no effect"),
        (CVPermutationImportance(bootstrap=False), WEIGHTED, "case_weight would have no effect"),
        (PermutationSelector(Ridge(), max_samples=0.5), {}, "max_samples sets the built-in"),
        (CVPermutationImportance(Ridge(), bootstrap=False), {}, "bootstrap sets the built-in"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_bag_is_refused_before_any_tree(monkeypatch, selector, fit_params, message):
    monkeypatch.setattr(Runner, "map", lambda *_, **__: pytest.fail("The work was started."))
    with pytest.raises(ValueError, match=message):
        selector.fit(X, Y, **fit_params)


@pytest.mark.parametrize(
    ("kind", "count"), [(PermutationSelector, 50), (CVPermutationImportance, 25)]
)
def test_a_fraction_is_of_the_training_rows(kind, count):
    assert_array_equal(importances(kind, max_samples=0.5), importances(kind, max_samples=count))
    assert_array_equal(importances(kind, max_samples=1.0), importances(kind))


def test_a_fraction_for_the_node_size_is_of_the_bag():
    assert quick(PermutationSelector, max_samples=0.3).fit(X, Y).min_node_size_ == 3


def test_without_the_bootstrap_every_tree_explains_all_rows():
    selector = quick(PermutationSelector, bootstrap=False, importance="impurity", min_node_size=1)
    assert_allclose(selector.fit(X, Y).feature_importances_.sum(), len(Y) * Y.var(), rtol=1e-3)


@pytest.mark.parametrize("kind", SINGLE_TESTS)
@pytest.mark.parametrize("fit_params", [{}, {"covariates": X[:, 5]}], ids=["plain", "covariates"])
def test_each_bag_has_its_own_result_in_the_cache(kind, fit_params, tmp_path):
    bags = [{}, {"max_samples": 0.5}, {"max_samples": 0.5, "bootstrap": False}]
    cached = [importances(kind, fit_params, memory=str(tmp_path), **bag) for bag in bags]
    assert len(np.unique(cached, axis=0)) == len(bags)
    assert_array_equal(cached[-1], importances(kind, fit_params, **bags[-1]))
