"""Confounders: `covariates` and `adjust_for`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from rates import assert_rate, false_shares, selections
from scipy import sparse, special, stats
from selectors_under_test import ALL, SEARCHES, SINGLE_TESTS, for_rates, quick
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

from sklearn_permsel import IterativePermutationSelector, PermutationSelector
from sklearn_permsel._inference.linear import centred_span, fit_logistic
from sklearn_permsel._inference.units import Units
from sklearn_permsel._parallel import Runner

N = 120
RNG = np.random.default_rng(0)
AGE = RNG.uniform(20, 80, N).round()
SITE = RNG.choice(["north", "south", "west"], N)
X = pd.DataFrame(RNG.normal(size=(N, 6)) + (AGE / 8)[:, None], columns=list("abcdef"))
Y = (2 * X.a - AGE / 2 + 2 * (SITE == "west") + RNG.normal(size=N)).to_numpy()


def mixed_and_confounded(rng):
    """Column 0 is true. z drives y's mean and spread, and every kind of column."""
    z, batch = rng.normal(size=100), np.arange(100) % 2
    drift = np.outer(z + batch, np.ones(3))
    columns = [
        rng.normal(drift**2, 1 + batch[:, None]),
        rng.poisson(np.exp(drift - 1)),
        rng.binomial(2, special.expit(drift)),
    ]
    table = pd.DataFrame(np.hstack(columns))
    table[9] = pd.Categorical(np.digitize(rng.normal(z), [-0.5, 0.5]))
    y = table[0] - 2 * z + rng.normal(3 * batch, np.exp(z / 3))
    return table, y, {"covariates": np.column_stack([z, batch])}


@pytest.mark.parametrize("kind", ALL)
def test_confounded_columns_of_every_kind_are_picked_at_the_nominal_rate(kind):
    masks, level = selections(for_rates(kind), mixed_and_confounded, 100)
    assert_rate(false_shares(masks, 1) if kind in SEARCHES else masks[:, 1:], level)
    assert masks[:, 0].mean() > 0.8


@pytest.mark.parametrize("kind", SINGLE_TESTS)
def test_a_forest_cannot_use_confounded_flags_as_go_betweens(rng, kind):
    """With y alone adjusted, or the flags by their residuals, nearly all are picked."""
    z = rng.normal(size=1500)
    flags = rng.random((1500, 61)) < special.expit(1.5 * z[:, None] - 1)
    selector = for_rates(kind, n_estimators=50, random_state=0)
    support = selector.fit(
        flags, 2 * flags[:, 0] + z + rng.normal(size=1500), covariates=z
    ).support_
    assert support[0]
    assert support[1:].sum() <= stats.binom.isf(1e-3, 60, 0.2)


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("y", [Y, np.median(Y + AGE / 8) < Y + AGE / 8], ids=["numbers", "classes"])
def test_adjust_for_is_covariates_with_the_columns_kept(kind, y):
    covariates = pd.DataFrame({"age": AGE, "site": SITE})
    inside = quick(kind, adjust_for=["age", -1], max_features_to_select=1).set_output(
        transform="pandas"
    )
    assert list(inside.fit_transform(X.join(covariates), y)) == ["a", "age", "site"]
    assert_array_equal(inside.pvalues_[-2:], 1)
    outside = quick(kind).fit(X, y, covariates=covariates)
    assert_allclose(inside.summary().effect[list(X)], outside.summary().effect[list(X)])
    assert outside.summary().effect["a"] > 0.3 > 0 > stats.spearmanr(X.a, Y).statistic


def test_effect_is_the_rank_correlation_after_covariates():
    effect = (
        quick(IterativePermutationSelector).fit(X, Y, covariates=SITE == "west").summary().effect
    )
    centred = X.assign(y=Y).groupby(SITE == "west").transform(lambda column: column - column.mean())
    assert_allclose(effect[list(X)], centred.corr("spearman").y[list(X)], atol=0.03)


@pytest.mark.parametrize(
    "covariates",
    [
        pl.DataFrame({"age": AGE, "site": SITE}),
        np.column_stack([AGE.astype(object), SITE]),
        pd.DataFrame({"born": pd.Timestamp("1900") + pd.to_timedelta(AGE, "D"), "site": SITE}),
        pd.DataFrame({"age": [f" {age}" for age in AGE], "site": pd.Categorical(SITE)}),
    ],
    ids=["polars", "objects", "dates", "text"],
)
def test_covariates_of_any_type_give_the_same_result(covariates):
    def effects(covariates):
        return quick(PermutationSelector).fit(X, Y, covariates=covariates).summary().effect[list(X)]

    assert_allclose(
        effects(covariates), effects(pd.DataFrame({"age": AGE, "site": SITE})), atol=1e-6
    )


@pytest.mark.parametrize("kind", ALL)
def test_covariates_combine_with_gaps_groups_weights_sparse_x_and_memory(kind, rng, tmp_path):
    subjects = np.arange(N).repeat(2)
    values = sparse.csr_array(X.to_numpy()[subjects] + rng.normal(0, 0.1, (2 * N, 6)))
    age = np.where(subjects % 15, AGE[subjects], np.nan)
    arguments = {"groups": subjects, "covariates": age, "case_weight": 1 + subjects % 2}
    selector = quick(kind, memory=str(tmp_path))
    first = selector.fit(values, Y[subjects], **arguments).pvalues_
    assert selector.ranking_[0] == 1 and selector.support_[0]
    assert_array_equal(selector.fit(values, Y[subjects], **arguments).pvalues_, first)
    assert not np.array_equal(selector.fit(values, Y[subjects], groups=subjects).pvalues_, first)


def test_a_column_that_restates_a_covariate_is_not_tested():
    selector = quick(IterativePermutationSelector).fit(X.assign(months=12 * AGE), Y, covariates=AGE)
    assert selector.pvalues_[-1] == 1


def test_covariates_are_routed_without_being_requested():
    pipeline = make_pipeline(quick(PermutationSelector, max_features_to_select=1), Ridge())
    with sklearn.config_context(enable_metadata_routing=True):
        fits = cross_validate(
            pipeline, X, Y, cv=2, params={"covariates": AGE}, return_estimator=True
        )
    assert all(fit[0].summary().effect["a"] > 0 for fit in fits["estimator"])


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({}, {"covariates": 3 * Y}, "determine y"),
        ({}, {"y": AGE > 50, "covariates": AGE}, "determine y"),
        ({}, {"y": SITE, "covariates": SITE}, "determine y"),
        ({}, {"covariates": RNG.normal(size=(N, 70))}, "70 columns.*120 rows"),
        ({}, {"covariates": [f"id{row}" for row in range(N)]}, "as groups"),
        ({}, {"covariates": AGE[1:]}, "covariates has 119"),
        ({}, {"covariates": np.where(AGE > 70, np.inf, AGE)}, "of covariates contains infinity"),
        ({"adjust_for": ["a", "age", "sex"]}, {}, r"lacks: \['age', 'sex'\]"),
        ({"adjust_for": "a"}, {"X": X.to_numpy()}, "no column names"),
        ({"adjust_for": list(X)}, {}, "none to test"),
        ({"estimator": Ridge()}, {"covariates": AGE}, "Use the built-in forest"),
    ],
)
def test_bad_covariates_are_named_before_the_work(monkeypatch, parameters, arguments, message):
    monkeypatch.setattr(Runner, "map", lambda *_, **__: pytest.fail("The work was started."))
    with pytest.raises(ValueError, match=message):
        PermutationSelector(**parameters).fit(**{"X": X, "y": Y, **arguments})


def test_shuffled_residuals_are_those_of_freedman_and_lane(rng):
    covariates, blocks = rng.normal(size=(3, 30)), np.arange(30) % 2
    units = Units.from_groups(Y[:30], None).conditioned(blocks, covariates)
    design = np.vstack([covariates, blocks, 1 - blocks]).T

    def residual(y):
        return y - design @ np.linalg.lstsq(design, y, rcond=None)[0]

    real, permutations = residual(Y[:30]), units.draw_permutations(5, rng)
    assert_array_equal(blocks[permutations], [blocks] * 5)
    expected = [residual(real[order]) for order in permutations]
    expected *= np.linalg.norm(real) / np.linalg.norm(expected, axis=1, keepdims=True)
    assert_allclose(
        units.shuffled(units.centred(Y[None, :30])[0], permutations), expected, atol=1e-9
    )


def test_the_logistic_fit_matches_scikit_learns(rng):
    covariates = rng.normal(size=(3, 200))
    y = rng.random(200) < special.expit(covariates[0] - 1)
    # Heavy weights drown the penalty, whose parameter has another name from scikit-learn 1.10 on.
    model = LogisticRegression(tol=1e-9).fit(covariates.T, y, sample_weight=np.full(200, 1e9))
    expected = model.decision_function(covariates.T)
    assert_allclose(fit_logistic(centred_span(covariates), y * 1.0, 1e-9), expected, atol=1e-3)


@pytest.mark.parametrize("kind", SEARCHES)
def test_one_wild_y_does_not_hide_the_features(kind, rng):
    values = rng.normal(size=(200, 10))
    y = np.where(np.arange(200) == 7, 9999, values[:, :3].sum(axis=1) + rng.normal(size=200))
    selector = quick(kind).fit(values, y, covariates=rng.normal(size=200))
    assert selector.support_[:3].all()
    assert selector.summary().effect["x0"] > 0.3


def test_batches_coded_by_numbers_are_adjusted_as_a_category_is(rng):
    batch = rng.integers(20, size=200)
    shifts = rng.normal(size=20)[batch]
    values, y = rng.normal(shifts[:, None], 1, (200, 10)), rng.normal(shifts)
    effects = [
        quick(IterativePermutationSelector)
        .fit(values, y, covariates=each)
        .summary()
        .effect.sort_index()
        for each in (batch, pd.Categorical(batch))
    ]
    assert_allclose(*effects, atol=1e-6)


def test_a_rare_class_that_covariates_set_apart_by_chance_is_not_refused(rng):
    y = np.arange(N) < 3
    assert (
        quick(PermutationSelector).fit(X, y, covariates=rng.normal(8 * y)).task_ == "classification"
    )
