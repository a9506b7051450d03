"""Error rates and power. `rates` takes each bound from the nominal rate."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rates import assert_rate, false_shares, selections
from sklearn.datasets import load_iris
from sklearn.model_selection import RepeatedKFold

from sklearn_permsel import (
    CVPermutationImportance,
    IterativePermutationSelector,
    PermutationSelector,
)
from sklearn_permsel.datasets import make_correlated_groups

BOTH = [PermutationSelector, CVPermutationImportance]
ALL = [*BOTH, IterativePermutationSelector]


def test_one_percent_of_every_kind_of_noise_is_selected():
    def noise(rng):
        kinds = [
            rng.normal(size=(60, 30)),
            rng.integers(0, 2, (60, 30)),
            rng.integers(0, 20, (60, 30)),
        ]
        return np.hstack(kinds), rng.normal(size=60)

    masks, level = selections(PermutationSelector(n_estimators=30), noise, 200)
    for kind in np.split(masks, 3, axis=1):
        assert_rate(kind, level, exact=True)


@pytest.mark.parametrize("kind", BOTH)
def test_categories_and_missing_values_are_not_favoured(kind):
    def noise(rng):
        columns = [pd.Categorical(rng.integers(0, count, 1500)) for count in (2, 30, 300)]
        columns.append(np.where(rng.random(1500) < 0.4, np.nan, rng.normal(size=1500)))
        return pd.DataFrame(dict(enumerate(columns))), rng.normal(size=1500)

    selector = kind(n_estimators=5, alpha=0.2, mtry=2, min_node_size=0.3)
    if kind is PermutationSelector:
        selector.set_params(n_permutations=9)
    masks, level = selections(selector, noise, 150)
    for column in masks.T:
        assert_rate(column, level)


@pytest.mark.parametrize("kind", BOTH)
def test_class_balancing_weights_hold_the_rate_and_find_a_perfect_predictor(rng, kind):
    y = np.arange(200) < 10
    weights = np.where(y, 19, 1)

    def noise(rng):
        return rng.normal(size=(200, 30)), y, {"case_weight": weights}

    assert_rate(*selections(kind(n_estimators=20), noise, 100))
    X = np.column_stack([y, rng.normal(size=(200, 30))])
    assert kind(random_state=0).fit(X, y, case_weight=weights).get_support()[0]


@pytest.mark.parametrize("kind", BOTH)
def test_groups_hold_the_rate_for_repeated_measures(kind):
    subjects = np.repeat(np.arange(20), 5)

    def repeated(rng):
        X = rng.normal(size=(20, 30))[subjects] + rng.normal(0, 0.05, (100, 30))
        return X, subjects % 2, {"groups": subjects}

    masks, level = selections(kind(n_estimators=30), repeated, 100)
    assert_rate(masks, level)
    ignoring_groups, _ = selections(
        kind(n_estimators=30, row_order="none"), lambda rng: repeated(rng)[:2], 10
    )
    assert ignoring_groups.mean() > 3 * level, "without groups, this data must mislead"


@pytest.mark.parametrize("kind", [PermutationSelector, IterativePermutationSelector])
def test_a_batch_effect_is_not_selected_within_batches(kind):
    batches = np.repeat(np.arange(4), 25)

    def confounded(rng):
        X = rng.normal(size=(100, 20))
        X[:, :10] += batches[:, None]
        return X, batches + 0.7 * X[:, -1] + rng.normal(0, 0.5, 100), {"groups": batches}

    selector = kind(n_estimators=20, n_permutations=19, alpha=0.2)
    masks, level = selections(selector, confounded, 100)
    is_one_test = kind is PermutationSelector
    assert_rate(masks[:, :10] if is_one_test else false_shares(masks[:, ::-1], 1), level)
    assert masks[:, -1].mean() > 0.9
    ignoring_groups, _ = selections(
        kind(n_estimators=50, row_order="none"), lambda rng: confounded(rng)[:2], 5
    )
    assert ignoring_groups[:, :10].mean() > 0.2, "without groups, this data must mislead"


def test_later_rounds_respect_repeated_measures():
    subjects = np.repeat(np.arange(30), 4)

    def one_true_feature(rng):
        traits = rng.normal(size=(30, 20))
        y = traits[:, 0] + rng.normal(0, 0.3, 30)
        return traits[subjects] + rng.normal(0, 0.05, (120, 20)), y[subjects], {"groups": subjects}

    selector = IterativePermutationSelector(alpha=0.2, n_estimators=10, n_permutations=31)
    masks, level = selections(selector, one_true_feature, 100)
    assert masks[:, 0].mean() > 0.5, "later rounds run only after a find"
    assert_rate(false_shares(masks, 1), level)


def test_vita_example():
    def example(rng):
        X = rng.normal(size=(100, 10))
        return X, X @ [2, 2, 2, 1, -2, -2, -1, 2, 0, 0]

    masks, level = selections(CVPermutationImportance(), example, 300)
    assert masks[:, :8].mean() >= 0.7
    assert_rate(masks[:, 8:], level)


@pytest.mark.parametrize(
    ("n_features", "test", "cv"),
    [
        (10, "paired", 2),
        (10, "paired", RepeatedKFold(n_splits=3, n_repeats=3, random_state=0)),
        (1000, "janitza", 2),
    ],
)
def test_cross_validated_tests_on_noise(n_features, test, cv):
    selector = CVPermutationImportance(cv=cv, n_estimators=200)
    assert_rate(
        *selections(
            selector, lambda rng: (rng.normal(size=(80, n_features)), np.arange(80) % 2), 100
        )
    )
    assert selector.test_ == test


@pytest.mark.parametrize(
    ("shared", "classes", "test"),
    [(0, False, "janitza"), (1, False, "paired"), (1, True, "janitza")],
)
def test_auto_avoids_janitza_for_numbers_on_correlated_features(rng, shared, classes, test):
    X = rng.normal(size=(60, 1000)) + shared * rng.normal(size=(60, 1))
    y = np.arange(60) % 2 if classes else rng.normal(size=60)
    assert CVPermutationImportance(random_state=0).fit(X, y).test_ == test


@pytest.mark.parametrize("correction", ["fdr_bh", "fdr_by", "holm", "max_t"])
def test_corrections_find_the_strong_group(correction):
    X, y, relevant = make_correlated_groups(random_state=0)
    support = PermutationSelector(correction=correction, random_state=0).fit(X, y).get_support()
    assert support[:5].all()
    assert support[~relevant].sum() <= 1


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9), (1e-60, 0), (1e60, 0)]
)
def test_the_units_of_y_do_not_matter(kind, scale, offset):
    X, y, _ = make_correlated_groups(80, 30, 2, random_state=0)
    y = np.round(y * 1024) / 1024  # So that adding the offset loses nothing.
    selector = kind(n_estimators=30, random_state=0)
    expected = selector.fit(X, y).summary()
    found = selector.fit(X, y * scale + offset).summary().loc[expected.index]
    assert_allclose(found.pvalue, expected.pvalue, rtol=1e-3)
    assert_allclose(found.importance / scale**2, expected.importance, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("min_node_size", [1, 0.3])
def test_identical_columns_share_the_credit_wherever_they_stand(rng, min_node_size):
    x = rng.normal(size=100)
    X, y = np.column_stack([x, -x] * 4), x + rng.normal(size=100)
    selector = PermutationSelector(
        importance="impurity", mtry=8, min_node_size=min_node_size, n_estimators=40
    )
    runs = np.array(
        [
            selector.set_params(random_state=seed).fit(X, y).feature_importances_
            for seed in range(30)
        ]
    )
    assert (np.abs(runs.mean(axis=0) - runs.mean()) < 4.5 * runs.std() / np.sqrt(30)).all()


@pytest.mark.parametrize("kind", ALL)
def test_constant_features_get_no_importance_and_p_of_one(kind):
    X, y = load_iris(return_X_y=True)
    X = np.column_stack([X, np.ones(150), np.full(150, np.nan)])
    summary = kind(n_estimators=50, random_state=0).fit(X, y).summary()
    assert_array_equal(
        summary.loc[["x4", "x5"], ["importance", "pvalue", "selected"]], [[0, 1, 0]] * 2
    )
    assert summary.selected[["x2", "x3"]].all()
    assert not kind(n_estimators=5).fit(X[:, 4:], y).get_support().any()


@pytest.mark.parametrize(
    "selector",
    [
        PermutationSelector(null_distribution="normal"),
        PermutationSelector(correction="fdr_bh"),
        PermutationSelector(correction="max_t"),
        IterativePermutationSelector(),
    ],
    ids=repr,
)
def test_shuffles_that_change_nothing_give_no_evidence(rng, selector):
    """With two rows, all forests agree up to rounding."""
    for seed in range(10):
        selector.set_params(n_estimators=30, random_state=seed).fit(rng.normal(size=(2, 3)), [0, 1])
        assert not selector.get_support().any()


@pytest.mark.parametrize("task", ["classification", "probability"])
def test_a_class_missing_from_training_is_always_predicted_wrongly(task):
    """So its rows add nothing, and the other rows' rise is only diluted."""
    X, y = load_iris(return_X_y=True)
    train, test = np.arange(0, 100, 2), np.arange(1, 100, 2)
    selector = CVPermutationImportance(cv=[(train, np.arange(100, 150))], task=task, random_state=0)
    assert not selector.fit(X, y).feature_importances_.any()
    assert (
        selector.set_params(cv=[(train, np.append(test, np.arange(100, 150)))])
        .fit(X, y)
        .get_support()[2]
    )
