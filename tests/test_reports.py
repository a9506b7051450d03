"""The summary, the plot and the progress bar."""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from tqdm import tqdm

from sklearn_permsel import (
    CVPermutationImportance,
    IterativePermutationSelector,
    PermutationSelector,
)
from sklearn_permsel.datasets import make_correlated_groups

VALUES, Y, RELEVANT = make_correlated_groups(100, 40, 2, random_state=0)
NAMES = [r"cost in $ per $\nonsense{", "a very long name " * 9, *(f"g{i}" for i in range(38))]
X = pd.DataFrame(VALUES, columns=NAMES)
DETAILS = {
    PermutationSelector: ["null_mean", "null_sd"],
    CVPermutationImportance: ["standard_error"],
    IterativePermutationSelector: ["round", "null_mean", "null_sd", "pattern"],
}


@pytest.fixture(params=DETAILS)
def selector(request):
    yield request.param(n_estimators=100, random_state=0)
    plt.close("all")


def test_summary_is_ranked_and_matches_the_selection(selector):
    summary = selector.fit(X, Y).summary()
    last = ["effect", "score", "pvalue", "adjusted_pvalue", "significant", "selected"]
    assert list(summary) == ["importance", *DETAILS[type(selector)], *last]
    ranked = summary.sort_values(["significant", "pvalue", "score"], ascending=[False, True, False])
    assert list(ranked.index) == list(summary.index)
    assert_array_equal(summary.selected[NAMES], selector.get_support())
    assert_array_equal(summary.significant, summary.adjusted_pvalue <= selector.alpha_ * (1 + 1e-9))
    assert summary.selected[NAMES[:2]].all()


def test_permutation_summary_holds_the_fitted_attributes():
    selector = PermutationSelector(n_estimators=50, random_state=0).fit(X.assign(flat=1), Y)
    summary = selector.summary().loc[selector.feature_names_in_]
    assert_array_equal(summary.importance, selector.feature_importances_)
    assert_allclose(summary.null_sd, selector.null_importances_.std(axis=1, ddof=1))
    assert_allclose(selector.expected_false_positives_, 40 / 101)
    assert "chance alone would pick about 0.4" in selector.plot().get_title("left")
    assert not hasattr(
        selector.set_params(correction="max_t").fit(X, Y), "expected_false_positives_"
    )


def test_rounds_are_reported_with_their_pvalues():
    selector = IterativePermutationSelector(random_state=0).fit(X, Y)
    rounds = selector.selection_round_
    assert_array_equal(rounds > 0, selector.get_support())
    assert rounds[0] == 1 < rounds[4] <= selector.n_rounds_, "the weak group needs a later round"
    assert (selector.round_pvalues_[rounds > 0] < 0.05).all()
    assert selector.get_support()[RELEVANT].all()


def test_plot_keeps_names_as_text_and_inside_the_figure(selector):
    ax = selector.fit(X, Y).plot(top=8)
    ax.figure.canvas.draw()  # Would fail if the first name were typeset as a formula.
    labels = ax.get_yticklabels()
    assert len(labels) == 8
    assert NAMES[0] in [label.get_text() for label in labels]
    assert all(label.get_window_extent().x0 >= 0 for label in labels)
    assert ax.get_position().width > 0.5
    marked = next(dots for dots in ax.collections if dots.get_label() == "selected")
    plotted = selector.summary().query("selected")[ax.get_xlabel().split()[0].lower()]
    assert_allclose(marked.get_offsets()[:, 0], plotted[:8])


def test_plot_says_what_rises_or_falls_with_each_feature():
    def note(y, **parameters):
        selector = CVPermutationImportance(n_estimators=30, random_state=0, **parameters)
        ax = selector.fit(VALUES[:, :3], y).plot(top=1)
        ax.figure.canvas.draw()
        plt.close(ax.figure)
        assert "3 of 3 features selected; the top 1 " in ax.get_title("left")
        return ax.child_axes[0].get_yticklabels()[0].get_text()

    assert note(-Y) == "↓ y"
    assert note(np.where(np.median(Y) < Y, 1, 0)) == "↑ y: 1"
    assert note(np.where(np.median(Y) < Y, r"ill $\nonsense{$", "healthy")) == r"↑ ill $\nonsense{$"
    assert note(np.c_[np.exp(Y), np.ones(100)], task="survival") == "↓ hazard"


def test_plot_with_nothing_selected_on_given_axes(selector):
    _, ax = plt.subplots()
    assert selector.fit(np.ones((100, 3)), Y).plot(ax=ax) is ax
    assert ax.get_title("left").startswith("0 of 3 features selected")


@pytest.mark.parametrize(
    ("method", "module"), [("summary", "pandas"), ("plot", "matplotlib.pyplot")]
)
def test_reports_need_a_fit_and_their_extra(monkeypatch, method, module):
    selector = PermutationSelector(n_estimators=2)
    with pytest.raises(NotFittedError):
        getattr(selector, method)()
    selector.fit(VALUES, Y)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f"pip install {module.partition('.')[0]}"):
        getattr(selector, method)()


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_one_progress_bar_and_only_when_asked(selector, capsys, backend):
    with parallel_config(backend=backend, n_jobs=2):
        selector.fit(X, Y)
        assert capsys.readouterr() == ("", "")
        selector.set_params(verbose=True).fit(X, Y)
    shown = capsys.readouterr().err
    assert shown.count("\n") == 1
    assert "100%" in shown and "<00:00" in shown


def test_the_progress_bar_only_moves_forward(selector, monkeypatch):
    shares, update = [], tqdm.update
    monkeypatch.setattr(
        tqdm, "update", lambda bar, n: shares.append((bar.n + n) / bar.total) or update(bar, n)
    )
    selector.set_params(verbose=True).fit(X, Y)
    assert shares == sorted(shares)
    assert shares[0] < shares[-1] == 1


def test_the_attributes_of_scikit_learns_selectors_agree_with_the_summary(selector):
    summary = selector.set_params(max_features_to_select=2).fit(X, Y).summary()
    assert_array_equal(selector.ranking_[X.columns.get_indexer(summary.index)], np.arange(1, 41))
    assert_array_equal(selector.support_, selector.ranking_ <= 2)
    assert_array_equal(selector.scores_, summary.score[NAMES])
    assert_array_equal(selector.pvalues_, summary.pvalue[NAMES])


def test_effect_is_the_signed_rank_correlation(selector, rng):
    table = pd.DataFrame(
        {
            "falls": -X.iloc[:, 0],
            "mostly zero": np.maximum(X.iloc[:, 0] - 0.7, 0),
            "mostly one": np.minimum(X.iloc[:, 0], 0.3),
            "flag": X.iloc[:, 0] > 0.8,
            "gappy": X.iloc[:, 2].mask(rng.random(100) < 0.3),
        }
    )
    summary = selector.fit(table.assign(ward=rng.choice(list("abc"), 100)), Y).summary()
    expected = table.astype(float).corrwith(pd.Series(Y), method="spearman")
    assert_allclose(summary.effect[table.columns[:4]], expected.iloc[:4])
    # y is ranked once, over all rows.
    gappy = table.gappy.rank().corr(pd.Series(Y).rank())
    assert_allclose(summary.effect["gappy"], gappy)
    assert np.isnan(summary.effect["ward"])


def test_effect_on_names_the_class(selector, rng):
    y = rng.choice(["well", "ill", "mild"], 100)
    markers = pd.DataFrame({"ill": 3.0 * (y == "ill"), "well": -3.0 * (y == "well")})
    markers += rng.normal(size=(100, 2))
    summary = selector.fit(markers, y).summary().sort_index()
    assert list(summary.effect_on) == ["ill", "well"]
    assert list(np.sign(summary.effect)) == [1, -1]
    for name, later, sign in [("case", "control", -1), ("patient", "patient", 1)]:
        of_two = selector.fit(markers, np.where(y == "ill", name, "control")).summary().loc["ill"]
        assert (of_two.effect_on, np.sign(of_two.effect)) == (later, sign)
