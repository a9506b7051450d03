"""scikit-learn's own checks, and the selectors inside its meta-estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from selectors_under_test import quick
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import estimator_checks

from sklearn_permsel import (
    CVPermutationImportance,
    ForwardPermutationSelector,
    IterativePermutationSelector,
    PermutationSelector,
    _cache,
)
from sklearn_permsel._parallel import Runner
from sklearn_permsel.datasets import make_correlated_groups

DEFAULTS = [PermutationSelector(), CVPermutationImportance(), IterativePermutationSelector()]
FORWARD = ForwardPermutationSelector()
WITH_OPTIONS = [
    PermutationSelector(n_estimators=20, importance="permutation", correction="max_t"),
    PermutationSelector(DecisionTreeRegressor(max_depth=2), n_permutations=9),
    PermutationSelector(make_pipeline(StandardScaler(), Ridge()), n_permutations=4),
    CVPermutationImportance(Ridge()),
    CVPermutationImportance(LogisticRegression(), task="probability"),
]
OMITTED_CHECKS = [
    "check_dataframe_column_names_consistency",
    "check_get_feature_names_out_error",
    "check_global_output_transform_pandas",
    "check_global_set_output_transform_polars",
    "check_set_output_transform",
    "check_set_output_transform_pandas",
    "check_set_output_transform_polars",
    "check_transformer_get_feature_names_out",
    "check_transformer_get_feature_names_out_pandas",
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("selector", [*DEFAULTS, FORWARD, *WITH_OPTIONS], ids=repr)
def test_check_estimator(selector):
    results = estimator_checks.check_estimator(selector)
    skipped = {result["check_name"] for result in results if result["status"] != "passed"}
    assert skipped <= {"check_array_api_input"}  # It needs SCIPY_ARRAY_API=1.


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("check", OMITTED_CHECKS)
@pytest.mark.parametrize("selector", [*DEFAULTS, FORWARD], ids=repr)
@pytest.mark.parametrize("n_kept", [0, 2])
def test_checks_that_check_estimator_omits(selector, check, n_kept):
    selector = quick(type(selector), min_features_to_select=n_kept)
    getattr(estimator_checks, check)(type(selector).__name__, selector)


@pytest.mark.parametrize("selector", DEFAULTS, ids=repr)
def test_mixed_table_under_grid_search(passengers, selector):
    X, y = passengers
    encode = ColumnTransformer(
        [
            (
                "text",
                OneHotEncoder(handle_unknown="ignore"),
                make_column_selector(dtype_exclude="number"),
            ),
            (
                "numbers",
                make_pipeline(SimpleImputer(), StandardScaler()),
                make_column_selector(dtype_include="number"),
            ),
        ]
    )
    selector = (
        clone(selector).set_params(n_estimators=50, random_state=0).set_output(transform="pandas")
    )
    pipeline = make_pipeline(selector, encode, LogisticRegression())
    grid = {f"{pipeline.steps[0][0]}__alpha": [0.01, 0.02]}
    search = GridSearchCV(pipeline, grid, cv=3, n_jobs=2, error_score="raise").fit(X, y)
    selected = set(search.best_estimator_[0].get_feature_names_out())
    assert selected >= {"Sex", "Pclass", "Fare"}
    assert not selected & {"Name", "PassengerId"}
    assert search.best_score_ > max(y.mean(), 1 - y.mean())


def test_grid_search_on_noise_completes_with_a_minimum(rng):
    selector = PermutationSelector(n_estimators=10, min_features_to_select=1, random_state=0)
    search = GridSearchCV(
        make_pipeline(selector, Ridge()),
        {"permutationselector__alpha": [0.01, 0.02]},
        error_score="raise",
    ).fit(rng.normal(size=(50, 5)), rng.normal(size=50))
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()


@pytest.fixture
def forest_runs(monkeypatch):
    runs, run = [], Runner.map
    monkeypatch.setattr(
        Runner, "map", lambda *args, **kwargs: runs.append(1) or run(*args, **kwargs)
    )
    return runs


@pytest.mark.parametrize("random_state", [0, None])
@pytest.mark.parametrize("kind", [PermutationSelector, CVPermutationImportance])
def test_memory_grows_forests_once_a_fold(tmp_path, forest_runs, kind, random_state):
    X, y, _ = make_correlated_groups(60, 12, 2, random_state=0)
    selector = kind(
        n_estimators=20, memory=str(tmp_path), min_features_to_select=1, random_state=random_state
    )
    pipeline = make_pipeline(selector, Ridge())
    grid = {f"{pipeline.steps[0][0]}__alpha": [0.01, 0.05, 0.1]}
    GridSearchCV(pipeline, grid, cv=5, error_score="raise").fit(X, y)
    assert len(forest_runs) == 6


def test_memory_is_reused_only_for_the_same_forests(tmp_path, forest_runs, monkeypatch):
    X, y, _ = make_correlated_groups(60, 12, 2, random_state=0)
    selector = PermutationSelector(n_estimators=20, memory=str(tmp_path), random_state=0)
    first = selector.fit(X, y).null_importances_
    assert_array_equal(
        selector.set_params(correction="fdr_bh", n_jobs=2).fit(X, y).null_importances_, first
    )
    assert len(forest_runs) == 1
    selector.fit(X, y[::-1])
    selector.fit(X, y, groups=np.arange(60) % 3)
    selector.fit(X, y, case_weight=1 + np.arange(60) % 2)
    selector.set_params(random_state=1).fit(X, y)
    monkeypatch.setattr(_cache, "__version__", "another")
    selector.fit(X, y)
    assert len(forest_runs) == 6


def test_groups_and_weights_arrive_with_and_without_routing():
    X, y, _ = make_correlated_groups(60, 12, 2, random_state=0)
    extra = {"groups": np.arange(60) % 6, "case_weight": 1 + np.arange(60) % 2}
    selector = PermutationSelector(n_estimators=20, min_features_to_select=1, random_state=0)
    expected = clone(selector).fit(X, y, **extra).null_importances_

    prefixed = {f"permutationselector__{name}": value for name, value in extra.items()}
    assert_array_equal(
        make_pipeline(selector, Ridge()).fit(X, y, **prefixed)[0].null_importances_, expected
    )
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(clone(selector).set_fit_request(case_weight=True), Ridge())
        assert_array_equal(pipeline.fit(X, y, **extra)[0].null_importances_, expected)
        scores = cross_validate(pipeline, X, y, cv=GroupKFold(3), params=extra, error_score="raise")
    assert len(scores["test_score"]) == 3


@pytest.mark.parametrize("selector", DEFAULTS, ids=repr)
def test_a_pickled_selector_keeps_its_results(passengers, selector):
    X, y = passengers
    selector = clone(selector).set_params(n_estimators=20).set_output(transform="pandas").fit(X, y)
    loaded = pickle.loads(pickle.dumps(selector))
    pd.testing.assert_frame_equal(loaded.summary(), selector.summary())
    pd.testing.assert_frame_equal(loaded.transform(X), selector.transform(X))


@pytest.mark.parametrize("selector", DEFAULTS, ids=repr)
def test_the_tags_admit_text_and_categories(selector):
    tags = sklearn.utils.get_tags(selector).input_tags
    assert tags.string and tags.categorical


@pytest.mark.parametrize("selector", DEFAULTS, ids=repr)
@pytest.mark.parametrize(
    ("name", "message"), [("sample_weight", "Pass case_weight"), ("group", "unexpected.*'group'")]
)
def test_an_unknown_argument_of_fit_is_explained(passengers, selector, name, message):
    with pytest.raises(TypeError, match=message):
        clone(selector).fit_transform(*passengers, **{name: np.ones(600)})


def test_a_failed_refit_leaves_no_old_results(passengers):
    X, y = passengers
    selector = PermutationSelector(n_estimators=5).fit(X, y)
    with pytest.raises(ValueError, match="infinity"):
        selector.fit(X.assign(Fare=np.inf), y)
    with pytest.raises(NotFittedError):
        selector.transform(X)
