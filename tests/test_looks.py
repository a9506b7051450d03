"""Each statistic of the iterative selector against a plain, slow twin."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.linear_model import Ridge as PlainRidge

from sklearn_permsel._inference.units import Units
from sklearn_permsel._input.features import bin_features
from sklearn_permsel._input.outcome import Outcome
from sklearn_permsel._input.target import Target
from sklearn_permsel._looks import products, residuals, statistics, tails
from sklearn_permsel._looks.combination import Combination, Look
from sklearn_permsel._looks.responses import fixed_point, read_responses, shuffle_response
from sklearn_permsel._looks.thresholds import Thresholds
from sklearn_permsel._parallel import Runner

N = 96


def prepare(X, y, rng, n_classes=0, groups=None, weights=None, width=6):
    units = Units.from_groups(y, groups, weights)
    orders = np.array(
        [np.arange(units.count), *(rng.permutation(units.count) for _ in range(width - 1))]
    )
    (response,) = read_responses(
        Outcome(Target(y, n_classes, "", None, np.arange(n_classes)), {}), units
    )
    return (
        bin_features(X, slice(None), 1)[0],
        shuffle_response(response, units, orders),
        units,
        orders,
    )


def compute(features, shuffled, units):
    chunk = np.arange(len(features.bins))
    found = statistics._statistics(
        (features, shuffled, shuffled, units, statistics.PATTERNS), chunk
    )
    return {statistic.name: statistic.values for statistic in found}


def normal(values):
    return stats.norm.ppf(stats.rankdata(values) / (len(values) + 1))


def explained(columns, y):
    """The R squared of a least-squares fit."""
    design = np.column_stack([np.ones(len(y)), *columns])
    return 1 - np.var(y - design @ np.linalg.lstsq(design, y, rcond=None)[0]) / np.var(y)


def deviance(share, degrees, n=N, most=1):
    ratio = max(-(n - 1) * most * np.log(1 - share / most) / degrees, 0.1)
    return np.sign(ratio - 1) * degrees / 2 * (ratio - 1 - np.log(ratio))


def plain_curve(x, y):
    centred = 2 * stats.rankdata(x) / (N + 1) - 1
    terms = [normal(x), normal(x) ** 2, centred**3, centred**4]
    linear, square, full = (explained(terms[:count], normal(y)) for count in (1, 2, 4))
    return deviance(1.5 * (square - linear) + 0.75 * (full - square), 3, most=1.5)


def plain_bend(x, y):
    ranks = stats.rankdata(x)
    return deviance(explained([ranks, ranks**2], y) - explained([ranks], y), 1)


def plain_spread(x, y):
    sizes = normal(np.round(abs(y - np.median(y)), 9))
    return deviance(explained([normal(x), normal(x) ** 2], sizes), 2, most=1)


TWINS = {
    "line": lambda x, y: deviance(stats.pearsonr(x, y).statistic ** 2, 1),
    "ranks": lambda x, y: deviance(stats.spearmanr(x, y).statistic ** 2, 1),
    "bend": plain_bend,
    "curve": plain_curve,
    "spread": plain_spread,
}


@pytest.mark.parametrize("name", TWINS)
def test_smooth_statistics_match_least_squares(rng, name):
    X = np.column_stack([rng.normal(size=N), rng.exponential(size=N), rng.integers(9, size=N)])
    y = X[:, 0] ** 2 + X[:, 1] + rng.normal(size=N)
    *prepared, orders = prepare(X, y, rng)
    expected = [[TWINS[name](x, y[order]) for order in orders] for x in X.T]
    assert_allclose(compute(*prepared)[name], expected, rtol=0.01, atol=0.03)


def test_classes_are_tested_together_and_one_against_the_rest(rng):
    y = rng.integers(4, size=N)
    x = rng.normal(size=N) + (y == 2)
    *prepared, orders = prepare(x[:, None], y, rng, n_classes=4)
    found = compute(*prepared)
    for column, labels in enumerate(y[orders]):
        indicators = [labels == label for label in range(4)]
        together = deviance(explained(indicators[1:], x), 3)
        best = max(deviance(explained([each], normal(x)), 1) for each in indicators)
        assert_allclose(found["line"][0, column], together, rtol=0.01, atol=0.03)
        assert_allclose(found["trend of a class"][0, column], best, rtol=0.01, atol=0.03)


def test_missing_values_are_a_feature_of_their_own(rng):
    x, y = np.where(rng.random(N) < 0.3, np.nan, rng.normal(size=N)), rng.normal(size=N)
    *prepared, orders = prepare(x[:, None], y, rng)
    found, filled = compute(*prepared), np.where(np.isnan(x), np.nanmean(x), x)
    for name, column, response in [("missing", np.isnan(x), normal(y)), ("line", filled, y)]:
        expected = [deviance(explained([column], response[order]), 1) for order in orders]
        assert_allclose(found[name][0], expected, rtol=0.01, atol=0.03)


@pytest.mark.parametrize("is_category", [False, True])
def test_levels_and_windows_match_an_analysis_of_variance(rng, is_category):
    levels, y = rng.permutation(N) % 8, rng.normal(size=N)
    y += levels == 3
    X = pd.DataFrame({"x": pd.Categorical(levels) if is_category else levels + rng.random(N)})
    *prepared, orders = prepare(X, y, rng, width=40)
    found = compute(*prepared)
    runs = [
        (first, first + width)
        for width in ([1] if is_category else [1, 2, 3, 4])
        for first in range(9 - width)
    ]
    between = np.array([explained([levels == k for k in range(7)], y) for y in normal(y)[orders]])
    best = [
        max(explained([(first <= levels) & (levels < stop)], y) for first, stop in runs)
        for y in normal(y)[orders]
    ]
    scale = 7 / (N - 1) / between[1:].mean()
    names = ("levels", "one level") if is_category else ("ranges", "window")
    for name, shares, degrees in zip(names, (between, best), (7, 1), strict=True):
        expected = [deviance(scale * share, degrees) for share in shares]
        assert_allclose(found[name][0], expected, rtol=0.01, atol=0.03)


@pytest.mark.parametrize("follow_y", [[False] * 4, [True, False, False, True]])
def test_products_match_a_loop_over_pairs(rng, follow_y):
    X = np.column_stack([rng.normal(size=(N, 3)), rng.random(N) < 0.1])
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=N)
    features, shuffled, units, orders = prepare(X, y, rng)
    trends = [stats.zscore(normal(x)) for x in X.T]

    def half_chi_squared(feature, partner, order):
        factor = trends[partner][order] if follow_y[partner] else trends[partner]
        product = stats.zscore(factor * stats.zscore(normal(y[order])))
        terms = trends[feature] * product
        return terms.sum() ** 2 / max((terms**2).sum(), N) / 2

    expected = [
        [max(half_chi_squared(j, k, order) for k in range(4) if k != j) for order in orders]
        for j in range(4)
    ]
    every = np.arange(4)
    partners, runner = products.Partners(every, np.array(follow_y)), Runner(1, False, "")
    found = products.best_products(
        features, every, partners, shuffled.scores, orders, units, runner
    )
    assert_allclose(found, expected, rtol=0.01, atol=0.01)


def test_products_of_noise_with_the_marker_of_a_class_have_a_chi_squared_tail(rng):
    n_rows, n_noise, level = 800, 1000, 0.01
    y = rng.integers(8, size=n_rows)
    marker = (y == 0) & (rng.random(n_rows) < 0.5)
    X = np.column_stack([marker, rng.normal(size=(n_rows, n_noise))])
    features, shuffled, units, orders = prepare(X, y, rng, n_classes=8)
    noise, runner = np.arange(1, n_noise + 1), Runner(1, False, "")
    partner = products.Partners(np.array([0]), np.array([False]))
    found = products.best_products(features, noise, partner, shuffled.scores, orders, units, runner)
    n_high = (2 * found[:, 0] > stats.chi2.isf(level, 7)).sum()
    assert stats.binomtest(n_high, n_noise, level, "greater").pvalue > 1e-3


def test_whole_groups_count_once_whatever_their_size(rng):
    groups = np.repeat(np.arange(20), rng.integers(1, 9, 20))
    x, y = rng.normal(size=len(groups)), rng.normal(size=20)
    *prepared, orders = prepare(x[:, None], y[groups], rng, groups=groups)
    means = np.bincount(groups, x) / np.bincount(groups)
    expected = [deviance(explained([means], y[order]), 1, n=20) for order in orders]
    assert_allclose(compute(*prepared)["line"][0], expected, rtol=0.01, atol=0.03)


def test_a_row_of_tiny_weight_has_no_say(rng):
    x, y = rng.normal(size=(2, N))
    weights = np.where(np.arange(N) < 10, 1e-6, 1)
    found = [
        compute(*prepare(column[:, None], y, np.random.default_rng(1), weights=weights)[:3])["line"]
        for column in (x, np.where(weights < 1, 5 * y, x))
    ]
    assert_allclose(*found, atol=0.03)


@given(st.integers(2, 2**18), st.integers(0, 9))
def test_products_in_fixed_point_are_exact(n_units, seed):
    line = np.abs(np.random.default_rng(seed).normal(size=n_units)) ** (seed % 3)
    rounded = fixed_point(line / np.linalg.norm(line))
    assert int(rounded @ rounded) == int(rounded.astype(np.int64) @ rounded.astype(np.int64))


@pytest.mark.parametrize("draw", ["exponential", "chisquare", "pareto"])
def test_calibration_gives_the_tail_among_the_shuffles_and_keeps_the_order(rng, draw):
    values = getattr(rng, draw)(2, size=(100, 400)).astype(np.float32)
    found = tails.calibrate(values)
    counted = -np.log(stats.rankdata(-values[:, 1:]) / values[:, 1:].size)
    is_judged = (counted > 3) & (counted < 7)
    assert_allclose(found[:, 1:].ravel()[is_judged], counted[is_judged], atol=0.2)
    assert (np.diff(found.ravel()[np.argsort(values, axis=None)]) > -1e-5).all()


@pytest.mark.parametrize("n_thresholds", [1, 300])
def test_thresholds_count_all_that_reach_them_and_none_far_below(rng, n_thresholds):
    ascending = np.sort(rng.choice(np.exp(rng.normal(0, 10, 200)), n_thresholds)).astype(np.float32)
    near = ascending * rng.uniform(0.999, 1.001, (20, n_thresholds))
    values = np.r_[near.ravel(), ascending, 0, 1e-30, 1e30].astype(np.float32)
    counts = Thresholds(ascending).count_at_least(values[:, None])
    assert (counts >= (values >= ascending[:, None]).sum(axis=1)).all()
    assert (counts <= (values >= ascending[:, None] * (1 - 2.5e-4)).sum(axis=1)).all()


def test_combined_pvalues_count_the_pooled_evidence(rng):
    values = rng.exponential(size=(2, 30, 50)).astype(np.float32)
    everywhere, combination = np.ones(30, bool), Combination(np.zeros(30, int), alpha=1e-9)
    evidence = np.tensordot([0.75, 0.25], np.exp([*map(tails.calibrate, values)]), 1)
    combination.add(
        [Look("a", "a", 3, values[0], everywhere), Look("b", "b", 1, values[1], everywhere)],
        np.arange(30),
    )
    null = evidence[:, 1:].ravel()
    expected = [
        (1 + (null >= real * (1 - 1e-4)).sum()) / (1 + len(null)) for real in evidence[:, 0]
    ]
    assert_allclose(combination.pvalues(), expected, atol=1.1 / len(null))
    assert_allclose(combination.log_evidence(), np.log(evidence[:, 0]), atol=1e-5)


def test_pvalues_stay_uniform_when_correlated_looks_differ_in_their_shuffles(rng):
    pvalues = []
    for _ in range(100):
        cheap = rng.exponential(size=(40, 256)).astype(np.float32)
        costly = np.minimum(cheap[:, :32], 4)  # Far from independent, and with a lighter tail.
        combination, everywhere = Combination(np.zeros(40, int), 0.05), np.ones(40, bool)
        combination.add(
            [Look("a", "a", 1, cheap, everywhere), Look("b", "b", 3, costly, everywhere)],
            np.arange(40),
        )
        pvalues.append(combination.pvalues())
    for level in (0.01, 0.1):
        n_below = (np.array(pvalues) <= level).sum()
        assert stats.binomtest(n_below, 4000, level).pvalue > 1e-3


@pytest.mark.parametrize(("n_strong", "weight"), [(1, 0.1), (4, 3.1 / 4)])
def test_a_look_gains_weight_from_other_features_only(rng, n_strong, weight):
    values = rng.exponential(size=(2, 200, 200)).astype(np.float32)
    values[1, :n_strong, 0] = 20
    alone = tails.calibrate(values[1])[0, 0]
    combination, everywhere = Combination(np.zeros(200, int), 0.05), np.ones(200, bool)
    looks = [Look("a", "a", 0.9, values[0], everywhere), Look("b", "b", 0.1, values[1], everywhere)]
    combination.add(looks, np.arange(200))
    assert_array_equal(combination.patterns()[:n_strong], "b")
    assert_allclose(np.exp(combination.log_evidence()[0] - alone), weight, rtol=0.02)


@pytest.mark.parametrize("n_columns", [5, 40])
def test_ridge_residuals_are_those_of_leaving_each_row_out(rng, n_columns):
    design = stats.zscore(rng.normal(size=(30, n_columns))) / np.sqrt(30)
    y = stats.zscore(design[:, :3].sum(axis=1) + 0.1 * rng.normal(size=30))

    def left_out(penalty, row):
        model = PlainRidge(penalty).fit(np.delete(design, row, 0), np.delete(y, row))
        return y[row] - model.predict(design[[row]])[0]

    errors = [[left_out(penalty, row) for row in range(30)] for penalty in residuals._PENALTIES]
    expected = min(errors, key=np.linalg.norm)
    assert_allclose(residuals.Ridge(design.T).residuals(y), expected, atol=1e-6)


def test_the_blend_is_the_best_convex_combination(rng):
    errors = rng.normal(size=(2, 200)) * [[1], [2]]
    mixtures = [share * errors[0] + (1 - share) * errors[1] for share in np.linspace(0, 1, 2001)]
    assert_allclose(residuals._blend(list(errors)), min(mixtures, key=np.linalg.norm), atol=5e-3)
