"""`CVPermutationImportance` when one class outnumbers the others."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.linear_model import LogisticRegression

from sklearn_permsel import CVPermutationImportance
from sklearn_permsel._inference import held_out
from sklearn_permsel._inference.balance import balancing_weights
from sklearn_permsel._input.folds import draw_folds
from sklearn_permsel._input.samples import read_samples


def selections(make_data, n_sets, **parameters):
    fits = (
        CVPermutationImportance(random_state=seed, **parameters).fit(
            *make_data(np.random.default_rng(seed))
        )
        for seed in range(n_sets)
    )
    return np.array([fit.get_support() for fit in fits])


def assert_nominal_rate(masks):
    assert masks.sum() <= stats.binom.ppf(0.999, masks.size, 0.05)


def two_risk_factors(rng):
    """8% positives, and two of nine yes/no columns at an odds ratio of 3.7."""
    X = rng.integers(0, 2, (1000, 9))
    odds = 0.0166 * 3.7 ** X[:, :2].sum(axis=1)
    return X, rng.random(1000) < odds / (1 + odds)


def test_risk_factors_of_a_rare_class_are_found():
    masks = selections(two_risk_factors, 40)
    assert masks[:, :2].mean() >= 0.8
    assert_nominal_rate(masks[:, 2:])


@pytest.mark.parametrize("max_samples", [None, 0.632])
def test_trees_without_replacement_find_them_by_their_probabilities(max_samples):
    """Their bags cannot be balanced, so their votes all go to the common class."""
    masks = selections(
        two_risk_factors, 20, bootstrap=False, max_samples=max_samples, n_estimators=100
    )
    assert masks[:, :2].mean() >= 0.8
    assert_nominal_rate(masks[:, 2:])


def test_an_estimator_finds_them_by_its_probabilities():
    """Its votes all go to the common class, and find nothing."""
    assert selections(two_risk_factors, 10, estimator=LogisticRegression())[:, :2].mean() > 0.5


@pytest.mark.parametrize(("n_features", "n_sets"), [(10, 60), (1000, 20)])
def test_binary_noise_that_all_rare_rows_may_share_is_not_selected(n_features, n_sets):
    def noise(rng):
        return rng.random((300, n_features)) < 0.16, np.arange(300) < 10

    assert_nominal_rate(selections(noise, n_sets))


@pytest.mark.parametrize(
    ("sizes", "task", "balanced", "min_node_size"),
    [
        ((399, 201), "auto", False, 1),
        ((400, 200), "auto", True, 40),
        ((540, 30, 30), "auto", True, 75),
        ((299, 299, 2), "auto", False, 1),
        ((570, 30), "classification", False, 1),
        ((570, 30), "probability", False, 1),
    ],
)
def test_only_auto_balances_and_only_a_dominant_class(rng, sizes, task, balanced, min_node_size):
    y = np.repeat(np.arange(len(sizes)), sizes)
    selector = CVPermutationImportance(task=task, n_estimators=1).fit(rng.random((600, 2)), y)
    assert (selector.balanced_, selector.min_node_size_) == (balanced, min_node_size)


def test_the_heaviest_class_is_weighted_down_to_the_next():
    classes = np.array([0, 0, 0, 0, 1, 1, 2])
    assert_array_equal(balancing_weights(classes), [0.5] * 4 + [1] * 3)
    weights = np.array([1.0, 3, 2, 2, 1, 1, 1])
    assert_array_equal(balancing_weights(classes, weights), [0.25, 0.75, 0.5, 0.5, 1, 1, 1])


def test_weighted_rises_get_the_larger_of_two_errors(rng):
    rows, weights = np.arange(12), np.repeat([1, 0.2], [2, 10])
    rises = rng.normal(size=(2, 12))
    rises[:, :2] = [[9, -9], [0, 0]]  # The heavy rows vary more than the rest, or less.
    totals = held_out.RiseTotals(2, [(rows, rows)], rows, weights)
    totals.add(held_out.Rises(0, *np.indices((2, 12)).reshape(2, -1), rises.ravel()))
    summary = totals.summarise()
    means, size = np.average(rises, axis=1, weights=weights), 4**2 / 2.4
    sandwich = (
        np.cov(rises[0], aweights=weights**2, ddof=0)
        + (np.average(rises[0], weights=weights**2) - means[0]) ** 2
    )
    variances = np.array([sandwich / (size - 1), rises[1].var(ddof=1) / size])
    assert_allclose(summary.fold_importances[:, 0], means)
    assert_allclose(summary.unit_means, means, rtol=1e-5)
    assert_allclose(summary.standard_errors, np.sqrt(2 * variances), rtol=1e-5)
    assert_allclose(summary.n_units, size)


def test_folds_of_groups_are_stratified_and_random(rng):
    groups = np.repeat(np.arange(20), 3)
    y = groups < 3
    samples = read_samples(y[:, None], y, case_weight=None, groups=groups, task="auto")
    held_out_first = [draw_folds(2, samples, rng)[0][1] for _ in range(50)]
    assert {y[rows].sum() for rows in held_out_first} <= {3, 6}
    assert set(np.concatenate(held_out_first)) == set(range(60))
