"""A user's model in place of the built-in forest."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from joblib import parallel_config
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_permsel import CVPermutationImportance, PermutationSelector

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(150, 4)), columns=list("abcd"))
Y = (3 * X.a + RNG.normal(size=150)).to_numpy()
CLASSES = np.where(Y > 0, "up", "down")


def selectors(estimator, **parameters):
    return (
        PermutationSelector(estimator, n_permutations=19, random_state=0, **parameters),
        CVPermutationImportance(estimator, random_state=0, **parameters),
    )


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (RandomForestRegressor(10), Y),
        (ExtraTreesClassifier(10), CLASSES),
        (HistGradientBoostingClassifier(max_iter=3), CLASSES),
        (LogisticRegression(), CLASSES),
        (LogisticRegression(), np.digitize(Y, [-1, 1])),
        (make_pipeline(StandardScaler(), Ridge()), Y),
        (LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1), CLASSES),
    ],
    ids=lambda value: type(value).__name__,
)
def test_common_models_find_the_signal(estimator, y):
    for selector in selectors(estimator):
        assert selector.fit(X, y).summary().index[0] == "a"
        assert selector.get_support()[0]
    assert not hasattr(estimator, "n_features_in_"), "the user's estimator must stay unfitted"


def test_parallel_fits_give_the_same_result():
    forest = RandomForestRegressor(3)
    for one, two in zip(selectors(forest), selectors(forest, n_jobs=2), strict=True):
        assert_array_equal(one.fit(X, Y).pvalues_, two.fit(X, Y).pvalues_)
        assert_array_equal(one.feature_importances_, two.feature_importances_)


def test_lightgbm_is_read_by_gain():
    model = LGBMRegressor(n_estimators=10, verbose=-1, n_jobs=1, random_state=0)
    found = PermutationSelector(model, n_permutations=1).fit(X, Y).feature_importances_
    assert_allclose(found, model.set_params(importance_type="gain").fit(X, Y).feature_importances_)


def test_permutation_importance_is_the_rise_in_held_out_loss():
    """Shuffling x in 3x + noise raises the squared error by 18 times the variance of x."""
    rng = np.random.default_rng(0)
    table = rng.normal(size=(4000, 3))
    y = 3 * table[:, 0] + rng.normal(size=4000)
    selector = PermutationSelector(
        make_pipeline(PCA(), Ridge()), importance="permutation", n_permutations=1
    )
    # The rises have a standard deviation of 27.
    assert_allclose(
        selector.fit(table, y).feature_importances_, [18, 0, 0], atol=4.5 * 27 / 4000**0.5
    )


def test_a_model_that_learns_noise_gets_no_importance_from_it(rng):
    """On its own rows, a nearest neighbour would have a rise near 1 for every feature."""
    selector = PermutationSelector(KNeighborsRegressor(1), n_permutations=19, random_state=0)
    null = selector.fit(X, rng.normal(size=150)).null_importances_.mean(axis=0)
    assert abs(null.mean()) < 4.5 * null.std(ddof=1) / np.sqrt(19)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_get_the_configuration_of_scikit_learn(backend):
    by_name = make_column_transformer(("passthrough", list("abcd")))
    model = make_pipeline(StandardScaler(), by_name, Ridge())
    with sklearn.config_context(transform_output="pandas"), parallel_config(backend=backend):
        for selector in selectors(model, n_jobs=2):
            assert selector.fit(X, Y).feature_importances_.argmax() == 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("estimator", [None, Ridge()], ids=repr)
def test_a_backend_that_cannot_stream_gives_the_same_result(estimator, n_jobs):
    selector = PermutationSelector(estimator, n_permutations=40, n_jobs=n_jobs, random_state=0)
    with parallel_config(backend="threading"):
        expected = selector.fit(X, Y).null_importances_
    with parallel_config(backend="multiprocessing"):
        assert_array_equal(selector.fit(X, Y).null_importances_, expected)


class GroupChecker(Ridge):
    def fit(self, X, y, groups=None):
        assert_array_equal(groups, X.index % 10)
        return super().fit(X, y)


def test_routed_groups_reach_an_estimator_that_requests_them():
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(Ridge(), {"alpha": [1]}, cv=GroupKFold(2))
        for model in (GroupChecker().set_fit_request(groups=True), search, Ridge()):
            for selector in selectors(model):
                assert selector.fit(X, Y, groups=np.arange(150) % 10).get_support()[0]


def test_all_fits_share_one_seed():
    selector = PermutationSelector(
        RandomForestRegressor(1),
        n_permutations=3,
        importance=lambda fitted: np.full(4, fitted.random_state),
    ).fit(X, Y)
    assert np.ptp([*selector.feature_importances_, *selector.null_importances_.ravel()]) == 0


@pytest.mark.parametrize("make", [np.asarray, pl.from_pandas, sparse.csr_array])
def test_containers_agree(make):
    for selector in selectors(Ridge(solver="lsqr", tol=1e-12)):
        expected = selector.fit(X, Y).feature_importances_
        assert_allclose(selector.fit(make(X), Y).feature_importances_, expected, atol=1e-8)


def test_reordered_columns_are_mapped_back():
    reorder = make_column_transformer((StandardScaler(), ["d", "c"]), remainder="passthrough")
    selector, _ = selectors(make_pipeline(reorder, Ridge()))
    assert selector.fit(X, Y).feature_importances_.argmax() == 0


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (PermutationSelector(make_pipeline(PCA(), Ridge())), "do not map"),
        (PermutationSelector(make_pipeline(PCA(2), Ridge())), "do not map"),
        (PermutationSelector(Ridge(), importance=lambda _: [1, 2]), "does not map"),
        (PermutationSelector(Ridge(), importance=lambda _: [np.nan] * 4), "NaN"),
    ],
)
def test_importances_that_do_not_fit_the_columns_are_refused(selector, message):
    with pytest.raises(ValueError, match=message):
        selector.fit(X, Y)


def test_cross_validation_takes_any_pipeline_on_a_mixed_table(passengers):
    table, y = passengers
    encode = make_column_transformer(
        (OneHotEncoder(), ["Sex"]), (SimpleImputer(), ["Age", "Pclass"])
    )
    selector = CVPermutationImportance(
        make_pipeline(encode, LogisticRegression()), task="probability", random_state=0
    )
    assert set(selector.fit(table, y).summary().index[:2]) == {"Sex", "Pclass"}


def test_a_pipeline_with_an_imputer_takes_missing_values():
    gappy = X.mask(X > 1.5).to_numpy()
    for selector in selectors(make_pipeline(SimpleImputer(), Ridge())):
        assert np.isnan(selector.fit_transform(gappy, Y)).any()


def test_an_estimator_that_works_in_place_cannot_change_the_callers_data():
    values = np.array(X) + 5
    before = values.copy()
    for selector in selectors(make_pipeline(StandardScaler(copy=False), Ridge(copy_X=False))):
        selector.fit(values, Y)
    assert_array_equal(values, before)


def test_the_rise_is_that_of_the_whole_model():
    train, test = np.arange(100), np.arange(100, 150)
    selector = CVPermutationImportance(
        Ridge(), cv=[(train, test)], n_repeats=400, random_state=0
    ).fit(X, Y)
    fitted, held_out = Ridge().fit(X.iloc[train], Y[train]), X.iloc[test]
    errors = Y[test] - fitted.predict(held_out)
    changes = fitted.coef_[0] * (held_out.a.to_numpy()[None] - held_out.a.to_numpy()[:, None])
    rises = (errors[:, None] - changes) ** 2 - errors[:, None] ** 2
    assert abs(selector.feature_importances_[0] - rises.mean()) < 4.5 * rises.std() / np.sqrt(
        50 * 400
    )
