"""A user's model in place of the built-in forest."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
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
        (LogisticRegression(), CLASSES),
        (LogisticRegression(), np.digitize(Y, [-1, 1])),
        (make_pipeline(StandardScaler(), Ridge()), Y),
        (LGBMClassifier(n_estimators=10, importance_type="gain", verbose=-1, n_jobs=1), CLASSES),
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
        (PermutationSelector(KNeighborsRegressor()), "neither feature_importances_ nor coef_"),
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
