"""The forward selector: a short panel, its proxies, and its error rate."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rates import assert_rate, false_shares, selections
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_iris

from benchmarks import designs
from sklearn_permsel import ForwardPermutationSelector
from sklearn_permsel.datasets import make_correlated_groups


def fit(X, y, **parameters):
    return ForwardPermutationSelector(random_state=0, **parameters).fit(X, y)


@pytest.mark.parametrize("design", [designs.products, designs.xor, designs.friedman])
def test_curves_and_interactions_are_found(rng, design):
    X, y, is_true = design(rng)
    assert fit(X, y).support_[is_true].all()


def test_of_ten_copies_one_is_kept_and_nine_are_its_proxies(rng):
    X = rng.normal(size=(300, 30))
    y = X[:, 0] + np.sin(2 * X[:, 0]) + X[:, 10] + rng.normal(size=300)
    X[:, :10] = X[:, :1] + rng.normal(0, 0.02, (300, 10))
    summary = fit(X, y).summary()
    copies = {f"x{position}" for position in range(10)}
    (kept,) = copies.intersection(summary.index[summary.selected])
    assert set(summary.proxies[kept]) == copies - {kept}
    assert summary.selected["x10"] and summary.proxies["x10"] == []


def test_a_stand_in_that_enters_first_is_dropped(rng):
    X = rng.normal(size=(400, 10))
    X[:, 2] = X[:, 0] + X[:, 1] + 0.4 * rng.normal(size=400)
    y = X[:, 0] + X[:, 1] + 0.3 * rng.normal(size=400)
    assert list(fit(X, y, max_features_to_select=1).get_support(indices=True)) == [2]
    assert list(fit(X, y).support_[:3]) == [True, True, False]
    assert list(fit(X, y, max_features_to_select=2).get_support(indices=True)) == [0, 1]


def test_it_follows_a_plain_forward_regression(rng):
    X = rng.normal(size=(500, 12)) + 0.5 * rng.normal(size=(500, 1))
    y = X[:, [7, 2, 5]] @ [3, 2, 1] + rng.normal(size=500)

    def explained(columns):
        design = np.column_stack([np.ones(500), X[:, columns]])
        return 1 - np.var(y - design @ np.linalg.lstsq(design, y, rcond=None)[0]) / np.var(y)

    order = []
    for _ in range(3):
        order.append(max(range(12), key=lambda column: explained([*order, column])))
    selector = fit(X, y)
    assert_array_equal(selector.ranking_[order], [1, 2, 3])
    totals = [explained(order[:size]) for size in (1, 2, 3)]
    assert_allclose(np.cumsum(selector.feature_importances_[order]), totals, atol=0.015)


def correlated_nulls(rng):
    X = rng.normal(size=(80, 12)) + rng.normal(size=(80, 1))
    return X, 2 * X[:, 0] + rng.standard_t(2, 80) * np.exp(X[:, 0] / 2)


def rare_positives(rng):
    X, y = rng.normal(size=(100, 12)), np.arange(100) % 10 == 0
    X[y, 0] += 2.5
    return X, y


@pytest.mark.parametrize("make_data", [correlated_nulls, rare_positives])
def test_the_false_discovery_rate_holds(make_data):
    masks, level = selections(ForwardPermutationSelector(alpha=0.2), make_data, 100)
    assert_rate(false_shares(masks, 1), level)
    assert masks[:, 0].mean() > 0.8


def test_a_limited_panel_is_not_redundant():
    X, y = load_breast_cancer(return_X_y=True)
    panel = fit(X, y, max_features_to_select=10).transform(X)
    correlations = abs(np.corrcoef(panel.T))[np.triu_indices(panel.shape[1], 1)]
    assert 3 <= panel.shape[1] <= 10
    assert correlations.mean() < 0.6


def test_categories_gaps_many_classes_and_sparse_x(rng):
    ward, is_missing = rng.choice(list("abcdef"), 400), rng.random(400) < 0.3
    X = pd.DataFrame(rng.normal(size=(400, 3)), columns=["gappy", "b", "c"])
    X = X.assign(gappy=X.gappy.mask(is_missing), ward=ward, constant=1)
    summary = fit(
        X, np.isin(ward, ["a", "d"]) + is_missing * 1.0 + 0.5 * rng.normal(size=400)
    ).summary()
    assert summary.pattern[:2].to_dict() == {"gappy": "missing", "ward": "levels"}
    assert summary.pvalue["constant"] == 1
    flowers, species = load_iris(return_X_y=True)
    dense = fit(flowers, species)
    assert dense.support_[2:].any()
    assert_array_equal(fit(sparse.csr_array(flowers), species).pvalues_, dense.pvalues_)


def test_a_y_without_noise_is_explained_and_no_more(rng):
    X = rng.normal(size=(100, 20))
    assert list(fit(X, 2 * X[:, 3] - X[:, 8]).get_support(indices=True)) == [3, 8]


def test_the_plot_shows_the_steps_in_order_and_what_each_added():
    selector = fit(*make_correlated_groups(random_state=0)[:2], min_features_to_select=5)
    summary, ax = selector.summary(), selector.plot(top=6)
    assert list(summary.step[:4]) == [1, 2, 3, 0]
    assert list(summary.selected[:6]) == [True] * 5 + [False]
    assert [label.get_text() for label in ax.get_yticklabels()] == list(summary.index[:6])
    dots = {each.get_label(): each.get_offsets()[:, 0] for each in ax.collections}
    assert_allclose(dots["selected"], summary.importance[:5])
    assert_allclose(dots["total up to this step"][:3], summary.importance[:3].cumsum())
    plt.close("all")


def test_a_copy_of_a_large_group_is_not_needed(rng):
    X = np.tile(rng.normal(size=(200, 15)), 2)
    selector = fit(X, X.sum(axis=1) + rng.normal(size=200), feature_groups=["a"] * 15 + ["b"] * 15)
    assert selector.support_.sum() == 15


def test_a_product_in_one_of_many_responses_is_kept(rng):
    X, y = rng.normal(size=(200, 10)), rng.normal(size=(200, 20))
    y[:, 0] += 1.5 * X[:, 0] * X[:, 1]
    assert fit(X, y).support_[:2].all()
