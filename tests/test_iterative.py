"""What the iterative selector finds, and how it ranks and names it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rates import assert_rate, false_shares, selections
from scipy import stats

from benchmarks import designs, rivals
from sklearn_permsel import IterativePermutationSelector
from sklearn_permsel._looks.examination import Examiner
from sklearn_permsel.datasets import make_correlated_groups


def fit(X, y, seed=0, **parameters):
    return IterativePermutationSelector(n_estimators=50, random_state=seed, **parameters).fit(X, y)


@pytest.mark.parametrize("design", [designs.shifts, designs.few_rows, designs.snps])
def test_it_finds_what_a_t_test_and_a_rank_test_find(rng, design):
    X, y, is_true = design(rng)
    best = max(test(X, y)[is_true].mean() for test in (rivals.t_test, rivals.wilcoxon))
    assert fit(X, y).support_[is_true].mean() >= best - 0.04


def test_products_of_noise_with_found_markers_beat_the_shuffles_only_by_chance(rng, monkeypatch):
    n_rows, n_noise, n_classes = 520, 2500, 8
    y = rng.integers(n_classes, size=n_rows)
    markers = (y[:, None] == np.arange(n_classes)) & (rng.random((n_rows, n_classes)) < 0.4)
    X = np.hstack([markers, rng.poisson(0.09, (n_rows, n_noise))])
    products, beat_all = Examiner.products, []

    def record(examiner, tested, *arguments):
        looks = products(examiner, tested, *arguments)
        for values in (look.values[tested >= n_classes] for look in looks):
            beat_all.append(values[:, 0] > values[:, 1:].max(axis=1))
        return looks

    monkeypatch.setattr(Examiner, "products", record)
    fit(X, y, n_permutations=63)
    assert_rate(beat_all[-1], 1 / 64)


def test_residuals_reveal_the_weak_groups():
    found = []
    for seed in range(4):
        X, y, relevant = make_correlated_groups(100, 500, random_state=seed)
        found.append(fit(X, y, seed).support_[relevant])
    assert np.mean(found) >= 0.93


@pytest.mark.parametrize(
    ("pattern", "signal"),
    [
        ("trend", lambda X: X.a),
        ("curve", lambda X: X.a**2),
        ("window", lambda X: 3 * (abs(X.a - 0.2) < 0.12)),
        ("spread", lambda X: np.exp(X.a) * X.index.map(lambda row: (-1) ** row) * 2),
        ("interaction", lambda X: np.sign(X.a * X.b)),
        ("missing", lambda X: 2 * X.gappy.isna()),
        ("levels", lambda X: 2 * X.ward.isin(["p", "s"])),
    ],
)
def test_each_pattern_is_found_and_named(rng, pattern, signal):
    X = pd.DataFrame(rng.normal(size=(400, 6)), columns=["a", "b", "c", "d", "e", "gappy"])
    X = X.assign(gappy=X.gappy.mask(rng.random(400) < 0.3), ward=rng.choice(list("pqrst"), 400))
    top = fit(X, signal(X) + rng.normal(size=400)).summary().iloc[0]
    assert (top.pattern, top.significant, top["round"]) == (pattern, True, 1)


def test_residuals_of_many_classes_reveal_a_weak_feature(rng):
    for seed in range(3):
        X = rng.normal(size=(1000, 30))
        y = np.digitize(X[:, 0] + 0.08 * X[:, 1] + 0.1 * rng.normal(size=1000), [-0.5, 0.5])
        assert fit(X, np.array(list("abc"))[y], seed).support_[:2].all()


def test_all_of_a_few_columns_are_found(rng):
    for seed in range(10):
        X = rng.normal(size=(500, 4))
        assert fit(X, X @ [3, 2, 1, 1] + 0.3 * rng.normal(size=500), seed).support_.all()


@pytest.mark.parametrize("noise", [1, 0.01])
def test_the_ranking_follows_strength(rng, noise):
    for seed in range(5):
        X = rng.normal(size=(300, 15))
        y = X[:, 3:6] @ [0.6, 3, 0.6] + noise * rng.normal(size=300)
        selector = fit(X, y, seed, max_features_to_select=1)
        assert (
            list(selector.get_feature_names_out()) == ["x4"] == list(selector.summary().index[:1])
        )
        assert selector.scores_.argmax() == selector.ranking_.argmin() == 4


def test_a_score_has_the_same_power_however_it_is_coded():
    found = [
        [
            fit(*designs.score(np.random.default_rng(seed), lowest)[:2], seed).support_[:6]
            for seed in range(2)
        ]
        for lowest in (0, 2)
    ]
    assert_array_equal(*found)
    assert np.mean(found) > 0.5


def test_there_is_one_pvalue_a_feature_and_one_correction():
    X, y, _ = make_correlated_groups(100, 80, 3, random_state=0)
    selector = fit(X, y)
    assert_allclose(selector.adjusted_pvalues_, stats.false_discovery_control(selector.pvalues_))
    assert_array_equal(selector.support_, selector.adjusted_pvalues_ <= 0.05)
    by_score = np.argsort(-selector.scores_[selector.support_], kind="stable")
    assert (np.diff(selector.pvalues_[selector.support_][by_score]) >= 0).all()


def correlated_nulls(rng):
    X = rng.normal(size=(60, 41))
    X[:, 1:] += 2 * np.repeat(rng.normal(size=(60, 4)), 10, axis=1)
    return X, X[:, 0] + 0.5 * rng.normal(size=60)


def rare_flags(rng):
    """Their products with a true feature vary too little to be studentised."""
    X = np.column_stack([rng.normal(size=60), rng.random((60, 20)) < 0.04])
    return X, X[:, 0] + 0.5 * rng.normal(size=60)


@pytest.mark.parametrize("make_data", [correlated_nulls, rare_flags])
def test_later_rounds_hold_the_false_discovery_rate(make_data):
    selector = IterativePermutationSelector(alpha=0.2, n_estimators=10, n_permutations=63)
    masks, level = selections(selector, make_data, 120)
    assert masks[:, 0].all()
    assert_rate(false_shares(masks, 1), level)
