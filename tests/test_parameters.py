"""What the parameters resolve to, and the errors that come before any tree grows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.preprocessing import StandardScaler

from sklearn_permsel import (
    CVPermutationImportance,
    IterativePermutationSelector,
    PermutationSelector,
)
from sklearn_permsel._parallel import Runner
from sklearn_permsel.datasets import make_correlated_groups

X, Y, _ = make_correlated_groups(100, 100, 2, random_state=0)
ROWS = np.arange(100)
SELECTORS = [PermutationSelector, CVPermutationImportance, IterativePermutationSelector]


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr(Runner, "map", lambda *_, **__: pytest.fail("The work was started."))


@pytest.mark.parametrize("kind", SELECTORS)
@pytest.mark.parametrize(
    "parameters",
    [
        {"alpha": 0},
        {"alpha": "0.05"},
        {"alpha": np.nan},
        {"task": "ranking"},
        {"row_order": "space"},
        {"n_estimators": 0},
        {"n_estimators": 10.5},
        {"mtry": 0},
        {"mtry": 1.5},
        {"mtry": 101},
        {"mtry": "half"},
        {"min_node_size": -1},
        {"min_node_size": None},
        {"n_jobs": 0},
        {"random_state": "x"},
        {"memory": 3},
        {"verbose": "yes"},
        {"min_features_to_select": -1},
        {"max_features_to_select": 2, "min_features_to_select": 3},
    ],
    ids=str,
)
def test_a_bad_shared_parameter_is_named(no_work, kind, parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        kind(**parameters).fit(X, Y)


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (PermutationSelector(alpha=0), r"p.t=0, use PermutationSelector\(alpha=None"),
        (PermutationSelector(n_permutations=0), "n_permutations"),
        (PermutationSelector(n_permutations=2, correction="holm"), "n_permutations"),
        (PermutationSelector(alpha=0.001), "n_permutations to at least 999"),
        (PermutationSelector(n_permutations=10, correction="max_t"), "at least 19"),
        (PermutationSelector(null_distribution="t"), "null_distribution"),
        (PermutationSelector(null_distribution="normal", correction="fdr_bh"), "too light"),
        (PermutationSelector(null_distribution="pooled", correction="max_t"), "own null"),
        (PermutationSelector(correction="bonferroni"), "correction"),
        (PermutationSelector(importance=len), "importance"),
        (PermutationSelector(Ridge(), importance="impurity"), "importance"),
        (PermutationSelector(Ridge(), mtry=3), "mtry sets the built-in forest"),
        (PermutationSelector(Ridge(), task="classification"), "does not suit"),
        (PermutationSelector(StandardScaler()), "classifier or a regressor"),
        (PermutationSelector("forest"), "scikit-learn estimator"),
        (PermutationSelector(Ridge), "scikit-learn estimator"),
        (CVPermutationImportance(Ridge(), n_estimators=9), "n_estimators sets"),
        (CVPermutationImportance(correction="max_t"), "correction"),
        (CVPermutationImportance(test="wilcoxon"), "test"),
        (CVPermutationImportance(n_repeats=0), "n_repeats"),
        (CVPermutationImportance(cv=1), "cv"),
        (CVPermutationImportance(cv="five"), "cv must be"),
        (CVPermutationImportance(cv=101), "more folds than the 100 rows"),
        (CVPermutationImportance(cv=70), "1 test row"),
        (CVPermutationImportance(cv=LeaveOneOut()), "1 test row"),
        (CVPermutationImportance(cv=[]), "no folds"),
        (CVPermutationImportance(cv=[(ROWS, [])]), "0 test row"),
        (CVPermutationImportance(cv=(ROWS[:50], ROWS[50:])), "pairs"),
        (CVPermutationImportance(cv=[(ROWS[:60], ROWS[50:])]), "same rows"),
        (CVPermutationImportance(cv=[(ROWS[:50], ROWS[50:] + 1)]), "not rows of X"),
        (IterativePermutationSelector(n_permutations=2), "n_permutations"),
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(no_work, selector, message):
    with pytest.raises(ValueError, match=message):
        selector.fit(X, Y)


@pytest.mark.parametrize("kind", SELECTORS)
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": ["a"] * 100}, "1 class"),
        ({"y": np.full(100, 2.5)}, "constant"),
        ({"y": np.where(ROWS == 3, np.nan, Y)}, "y contains NaN"),
        ({"y": ["a", "b"] * 49 + ["a", np.nan]}, "y contains NaN"),
        ({"y": pl.Series(["a", "b", "a", None] * 25)}, "y contains NaN"),
        ({"y": np.where(ROWS == 3, np.inf, Y)}, "y contains infinity"),
        ({"y": Y * 1e200}, "range of y"),
        ({"y": Y[1:]}, "100 rows and y has 99"),
        ({"y": X.reshape(100, 2, 50)}, "one column of values"),
        ({"y": pd.DataFrame({"a": Y, "b": 1})}, "column 'b' of y: y is constant"),
        ({"y": [f"id{row}" for row in ROWS]}, "100 classes"),
        ({"y": None}, "requires y"),
        ({"X": np.where(X > 0.99, -np.inf, X)}, "contains infinity"),
        ({"X": X[:, 0]}, "2D array"),
        ({"X": pd.DataFrame(index=ROWS)}, "0 feature"),
        ({"X": np.broadcast_to(0.0, (2**24, 1))}, "the limits are"),
        ({"case_weight": -np.ones(100)}, "case_weight must be numbers"),
        ({"case_weight": np.zeros(100)}, "above zero"),
        ({"case_weight": np.ones(9)}, "case_weight has 9"),
        ({"groups": np.where(ROWS == 3, np.nan, 1)}, "groups contains NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_input_is_named(no_work, kind, arguments, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(**{"X": X, "y": Y, **arguments})


def test_weights_with_an_estimator_are_refused(no_work):
    with pytest.raises(ValueError, match="case_weight"):
        PermutationSelector(LogisticRegression()).fit(X, Y > 8, case_weight=np.ones(100))


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_splitter_that_parts_a_group_is_refused(no_work):
    with pytest.raises(ValueError, match="same groups"):
        CVPermutationImportance(cv=KFold(2)).fit(X, Y, groups=ROWS % 10)


def test_a_job_too_large_for_memory_is_refused_with_the_estimate(no_work):
    with pytest.raises(MemoryError, match=r"needs about [\d,.]+ GB"):
        PermutationSelector().fit(np.broadcast_to(np.int8(0), (10**6, 4 * 10**6)), np.arange(10**6))


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (load_iris().target[::-1][:120], "classification"),
        (np.arange(120) % 24 + 1.0, "classification"),
        (np.tile([0.5, 7], 60), "classification"),
        (np.arange(120) % 2 == 0, "classification"),
        (list("abc") * 40, "classification"),
        (pd.Series([10, 20, 50] * 40, dtype="category"), "classification"),
        (pd.Categorical([10, 20, 50] * 40), "classification"),
        (pd.Series([10, 20, 50] * 40, dtype=object), "regression"),
        (np.arange(120) % 25, "regression"),
        (np.arange(120) % 5 + 2, "regression"),
        (load_diabetes().target[:120], "regression"),
    ],
)
def test_auto_task(rng, y, task):
    assert PermutationSelector(n_estimators=1).fit(rng.random((120, 2)), y).task_ == task


@pytest.mark.parametrize(
    ("selector", "y", "expected"),
    [
        (PermutationSelector(), Y, (20, 10)),
        (PermutationSelector(mtry=0.29, min_node_size=0.001), Y, (29, 1)),
        (PermutationSelector(mtry="log2", min_node_size=np.int64(7)), Y, (6, 7)),
        (PermutationSelector(mtry=1.0, min_node_size=1.0), Y, (100, 100)),
        (CVPermutationImportance(), Y, (33, 5)),
        (CVPermutationImportance(), np.median(Y) < Y, (10, 1)),
        (CVPermutationImportance(mtry=1, min_node_size=0.1, cv=5), Y, (1, 8)),
    ],
)
def test_counts_and_fractions(selector, y, expected):
    selector.set_params(n_estimators=2).fit(X, y)
    assert (selector.mtry_, selector.min_node_size_) == expected


@pytest.mark.filterwarnings("ignore:.*beat every null value")
@pytest.mark.parametrize(
    ("parameters", "null", "alpha"),
    [
        ({}, "empirical", 1 / 101),
        ({"null_distribution": "normal"}, "normal", 0.05),
        ({"correction": "fdr_by"}, "pooled", 0.05),
        ({"correction": "max_t"}, "empirical", 0.05),
        ({"alpha": 0.2}, "empirical", 0.2),
    ],
)
def test_null_and_alpha(parameters, null, alpha):
    selector = PermutationSelector(n_estimators=5, random_state=0, **parameters).fit(X, Y)
    assert selector.null_distribution_ == null
    assert_allclose(selector.alpha_, alpha)
    assert selector.null_importances_.shape == (100, 100)
    assert_array_equal(selector.get_support(), selector.adjusted_pvalues_ <= alpha)


def test_a_null_too_coarse_for_the_correction_warns():
    with pytest.warns(UserWarning, match="Raise n_permutations"):
        PermutationSelector(n_estimators=50, null_distribution="empirical", correction="holm").fit(
            X, Y
        )


@pytest.mark.parametrize("kind", [PermutationSelector, CVPermutationImportance])
def test_alpha_and_limits_change_the_selection_without_a_refit(kind):
    selector = kind(n_estimators=50, random_state=0).fit(X, Y)
    assert_array_equal(selector.set_params(alpha=0.4).get_support(), selector.pvalues_ <= 0.4)
    ranked = selector.set_params(alpha=0.01, min_features_to_select=30).summary()
    assert ranked.selected.tolist() == [True] * 30 + [False] * 70
    assert 0 < ranked.significant.sum() < 30
    selector.set_params(min_features_to_select=0, max_features_to_select=1)
    assert list(selector.get_feature_names_out()) == [ranked.index[0]]
