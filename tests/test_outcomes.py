"""Survival, several responses, and rows in time order."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rates import assert_rate, false_shares, selections
from scipy import optimize, signal
from selectors_under_test import ALL, SEARCHES, for_rates, quick
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, Ridge

from sklearn_permsel import IterativePermutationSelector, PermutationSelector
from sklearn_permsel._inference.linear import centred_span
from sklearn_permsel._inference.survival import Survival

N = 150
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N, 8))
DEATH, LOSS = RNG.exponential(np.exp(X[:, 1] - X[:, 0])), RNG.exponential(2, N)
TIME, EVENT = np.minimum(DEATH, LOSS).round(1), DEATH <= LOSS  # With ties, and times of 0.
Y = np.rec.fromarrays([EVENT, TIME], names=["status", "days"])


def assert_holds(kind, make_data, n_true=0):
    masks, level = selections(for_rates(kind), make_data, 100)
    assert_rate(false_shares(masks, n_true) if kind in SEARCHES else masks[:, n_true:], level)
    return masks


@pytest.mark.parametrize("train", [None, np.arange(0, N, 2)])
def test_scores_are_events_minus_the_cumulative_hazard(train):
    risks, rows = np.exp(X[:, 0]), np.arange(N) if train is None else train

    def hazard(until):
        deaths = rows[EVENT[rows] & (TIME[rows] <= until)]
        return sum(1 / risks[rows][TIME[rows] >= TIME[row]].sum() for row in deaths)

    expected = EVENT - risks * [*map(hazard, TIME)]
    assert_allclose(Survival(TIME, EVENT).residuals(X[:, 0], train), expected, atol=1e-9)


def test_the_cox_fit_maximises_the_partial_likelihood():
    def loss(coefficients):
        log_risks = X[:, :2] @ coefficients
        at_risk = [np.log(np.exp(log_risks[time <= TIME]).sum()) for time in TIME]
        return (at_risk - log_risks)[EVENT].sum()

    expected = X[:, :2] @ optimize.minimize(loss, [0, 0]).x
    found = Survival(TIME, EVENT).fit_cox(centred_span(X[:, :2].T))
    assert_allclose(found, expected - expected.mean(), atol=0.02)


@pytest.mark.parametrize("kind", ALL)
def test_survival_finds_the_hazards_with_their_signs(kind):
    selector = quick(kind).fit(X, Y, covariates=X[:, 7])
    assert selector.task_ == "survival"
    assert selector.support_[:2].all()
    assert selector.summary().effect["x0"] > 0.3 > -0.3 > selector.summary().effect["x1"]


@pytest.mark.parametrize(
    "y",
    [
        np.rec.fromarrays([TIME, EVENT]),
        np.column_stack([TIME, EVENT]),
        pd.DataFrame({"event": EVENT * 1, "time": pd.to_timedelta((10 * TIME).round(), "D")}),
        pl.DataFrame({"time": TIME, "event": EVENT}),
        list(zip(EVENT.tolist(), TIME.tolist(), strict=True)),
    ],
    ids=["fields swapped", "array", "durations", "polars", "pairs"],
)
def test_every_form_of_survival_gives_the_same_result(y):
    expected = quick(PermutationSelector).fit(X, Y).null_importances_
    assert_array_equal(
        quick(PermutationSelector, task="survival").fit(X, y).null_importances_, expected
    )


def test_a_regressor_fits_the_scores():
    assert PermutationSelector(Ridge(), n_permutations=19).fit(X, Y).support_[:2].all()


@pytest.mark.parametrize("times", [TIME, np.arange(N) % 10 + 1])
def test_two_columns_that_may_be_survival_are_warned_of(times):
    with pytest.warns(UserWarning, match="Columns 0 and 1 .* task='survival'.* make 1 a"):
        quick(PermutationSelector).fit(X, np.column_stack([times, EVENT]))


@pytest.mark.parametrize(
    ("y", "arguments", "message"),
    [
        (np.column_stack([TIME, 0 * TIME]), {}, "no events"),
        (np.column_stack([TIME - 1, EVENT]), {}, "negative time"),
        (np.column_stack([TIME, EVENT + 1]), {}, "cannot be told"),
        (TIME, {}, "two columns"),
        (Y, {"covariates": EVENT}, "determine y"),
        (Y, {"covariates": TIME}, "determine y"),
    ],
)
def test_bad_survival_is_named(y, arguments, message):
    with pytest.raises(ValueError, match=message):
        PermutationSelector(task="survival").fit(X, y, **arguments)


def test_a_classifier_cannot_fit_survival():
    with pytest.raises(ValueError, match="survival data"):
        PermutationSelector(LogisticRegression()).fit(X, Y)


@pytest.mark.parametrize("kind", ALL)
def test_features_that_drive_censoring_alone_are_picked_at_the_nominal_rate(kind):
    def censored(rng):
        values = rng.normal(size=(120, 4))
        death, loss = rng.exponential(size=120), rng.exponential(np.exp(values[:, :2].sum(axis=1)))
        return values, np.rec.fromarrays([death <= loss, np.minimum(death, loss)])

    assert_holds(kind, censored)


@pytest.mark.parametrize("kind", ALL)
def test_several_responses_give_one_selection_whatever_their_units(kind, rng):
    y = pd.DataFrame(
        {
            "weight": X[:, 0] + 0.3 * rng.normal(size=N),
            "grade": np.where(X[:, 1] > 0, "high", "low"),
        }
    )
    summary = quick(kind).fit(X, y).summary()
    assert summary.selected[["x0", "x1"]].all()
    assert list(summary.effect_on[["x0", "x1"]]) == ["weight", "grade=low"]
    rescaled = quick(kind).fit(X, y.assign(weight=y.weight * 2.0**-30))
    assert rescaled.task_ == "mixed"
    pd.testing.assert_frame_equal(rescaled.summary(), summary)


@pytest.mark.parametrize("kind", [PermutationSelector, IterativePermutationSelector])
def test_several_responses_share_one_error_rate(kind):
    assert_holds(kind, lambda rng: (rng.normal(size=(40, 6)), rng.normal(size=(40, 4))))


def test_responses_that_move_differently_in_groups_are_refused():
    subjects = np.arange(N) // 3
    with pytest.raises(ValueError, match=r"Columns \[1\] of y are constant within groups"):
        PermutationSelector().fit(X, np.column_stack([X[:, 0], X[subjects, 1]]), groups=subjects)


def series(rng, memory, shape=(150, 7)):
    return signal.lfilter([1], [1, -memory], rng.normal(size=shape), axis=0)


@pytest.mark.parametrize("kind", ALL)
def test_unrelated_series_are_picked_at_the_nominal_rate_and_a_driver_is_found(kind):
    def walks(rng):
        values = (
            series(rng, rng.choice([0.9, 1])) + np.linspace(0, rng.choice([0, 20]), 150)[:, None]
        )
        return values[:, :-1], values[:, -1] + values[:, 0]

    assert assert_holds(kind, walks, n_true=1)[:, 0].mean() >= 0.9


def test_each_group_is_a_series_of_its_own(rng):
    values = np.vstack([series(rng, 1, (60, 7)) for _ in range(3)])
    groups, y = np.arange(180) // 60, values[:, 0] + values[:, -1]
    interleaved = np.argsort(np.arange(180) % 60, kind="stable")
    effects = []
    for rows in (slice(None), interleaved):
        selector = quick(IterativePermutationSelector).fit(
            values[rows, :-1], y[rows], groups=groups[rows]
        )
        assert selector.row_order_ == "time"
        effects.append(selector.summary().effect["x0"])
    assert_allclose(*effects)


def test_rows_that_are_independent_or_merely_sorted_keep_their_results(rng):
    y = np.sort(rng.normal(size=N))
    copies, (flowers, species) = y[:, None] + 0.3 * X, load_iris(return_X_y=True)
    twice = np.r_[0:150:2, 1:150:2]
    for table, response in [(X, y), (copies, y), (copies, -y), (flowers[twice], species[twice])]:
        auto = quick(PermutationSelector).fit(table, response)
        assert auto.row_order_ == "none"
        plain = quick(PermutationSelector, row_order="none").fit(table, response)
        assert_array_equal(auto.null_importances_, plain.null_importances_)


def test_a_doubtful_order_is_warned_of_and_an_estimator_is_refused(rng):
    mild, walks = series(rng, 0.5, (2000, 7)), series(rng, 1)
    with pytest.warns(UserWarning, match="row_order='time'"):
        quick(PermutationSelector, n_estimators=2).fit(mild[:, 1:], mild[:, 0])
    with pytest.raises(ValueError, match="row_order='none'"):
        PermutationSelector(Ridge()).fit(walks[:, 1:], walks[:, 0])


def test_rows_sorted_by_a_driving_feature_are_not_a_time_series(rng):
    x = np.sort(rng.normal(size=N))
    table, y = np.column_stack([x, x[:, None] + 0.5 * X[:, :4]]), x + 0.7 * rng.normal(size=N)
    with pytest.warns(UserWarning, match="merely sorted"):
        assert quick(IterativePermutationSelector).fit(table, y).support_.all()


def test_a_clock_among_the_columns_does_not_hide_a_shared_trend(rng):
    trend = np.linspace(0, 8, N)
    table = pd.DataFrame(X + trend[:, None]).assign(day=pd.bdate_range("2020", periods=N))
    assert quick(PermutationSelector).fit(table, rng.normal(trend)).row_order_ == "time"


def test_many_series_as_y_take_fewer_lags_and_short_series_are_refused(rng):
    walks = series(rng, 1, (100, 26))
    assert quick(PermutationSelector).fit(walks[:, :6], walks[:, 6:]).row_order_ == "time"
    with pytest.raises(ValueError, match="series of at least 4 rows"):
        PermutationSelector(row_order="time").fit(X, TIME, groups=np.arange(N) // 2)
