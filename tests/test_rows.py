"""Rows that are not independent: copies, interpolated rows and groups."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

from sklearn_permsel import (
    CVPermutationImportance,
    IterativePermutationSelector,
    PermutationSelector,
)
from sklearn_permsel._input.resampling import undo_resampling
from sklearn_permsel._input.samples import read_samples

SELECTORS = [PermutationSelector, CVPermutationImportance, IterativePermutationSelector]
ROWS = np.arange(200)
Y = ROWS % 10 == 0
NOISE = np.random.default_rng(1).normal(size=(200, 30))
OVERSAMPLED = np.append(ROWS, np.random.default_rng(2).choice(ROWS[Y], 160))


def kept_rows(X, y, case_weight=None, groups=None):
    samples = undo_resampling(X, read_samples(X, y, case_weight, groups, "auto"))
    return np.flatnonzero(samples.is_kept)


def smote(X, rng, count=160):
    """Add rows between a positive one and one of its five nearest positive neighbours."""
    positives, starts = X[Y], rng.integers(Y.sum(), size=count)
    ends = np.argsort(cdist(positives, positives))[starts, rng.integers(1, 6, count)]
    added = positives[starts] + rng.random((count, 1)) * (positives[ends] - positives[starts])
    return np.vstack([X, added]), np.append(Y, np.ones(count, bool))


@pytest.mark.parametrize(
    "selector",
    [kind(n_estimators=10) for kind in SELECTORS] + [CVPermutationImportance(LogisticRegression())],
    ids=repr,
)
def test_oversampling_gives_the_result_of_the_original_rows(selector):
    expected = selector.set_params(random_state=0).fit(NOISE, Y).summary()
    with pytest.warns(UserWarning, match="160 of the 360 rows are copies"):
        selector.fit(NOISE[OVERSAMPLED], Y[OVERSAMPLED])
    pd.testing.assert_frame_equal(selector.summary(), expected)


def test_copies_are_in_no_fold_of_a_splitter():
    selector = CVPermutationImportance(n_estimators=10, random_state=0)
    folds = list(KFold(2, shuffle=True, random_state=0).split(OVERSAMPLED))
    with pytest.warns(UserWarning, match="are copies"):
        found = selector.set_params(cv=folds).fit(NOISE[OVERSAMPLED], Y[OVERSAMPLED]).pvalues_
    selector.set_params(cv=[(train[train < 200], test[test < 200]) for train, test in folds])
    assert_array_equal(found, selector.fit(NOISE, Y).pvalues_)


TABLES = {
    "wide": lambda rows: np.tile(NOISE, 10)[rows],
    "two columns": lambda rows: NOISE[rows, :2],
    "yes or no": lambda rows: NOISE[rows] > 0,
    "gaps": lambda rows: np.where(NOISE > 1, np.nan, NOISE)[rows],
    "sparse": lambda rows: sparse.csr_array(NOISE * (NOISE > 0))[rows],
    "text": lambda rows: pd.DataFrame(np.where(NOISE > 0, "a", "b")[rows]),
    "polars": lambda rows: pl.DataFrame(NOISE[rows]),
}


@pytest.mark.parametrize("table", TABLES)
def test_copies_are_found_in_any_table(table):
    with pytest.warns(UserWarning, match="Resample after the selector"):
        assert_array_equal(kept_rows(TABLES[table](OVERSAMPLED), Y[OVERSAMPLED]), ROWS)


def test_copies_are_found_with_a_numeric_y_weights_and_batches():
    twice = np.tile(ROWS, 2)
    with pytest.warns(UserWarning, match="199 of the 399 rows"):
        kept = kept_rows(NOISE[twice, 1:], NOISE[twice, 0], np.arange(400), twice % 4)
    assert_array_equal(kept, ROWS + 1)


def test_copies_that_groups_declares_need_no_warning():
    assert_array_equal(kept_rows(NOISE[OVERSAMPLED], Y[OVERSAMPLED], groups=OVERSAMPLED), ROWS)


@pytest.mark.parametrize("kind", SELECTORS)
def test_interpolated_rows_are_refused(rng, kind):
    with pytest.raises(ValueError, match=r"class True .* SMOTE.* Resample after the selector"):
        kind().fit(*smote(NOISE, rng))


@pytest.mark.parametrize(
    ("before", "after", "count"),
    [
        (NOISE, lambda X: X, 20),
        (NOISE[:, :4], pd.DataFrame, 160),
        (np.exp(NOISE), np.float32, 160),
        (NOISE, lambda X: X.round(3), 160),
        (NOISE * 1000, lambda X: X.astype(int), 160),
        ((NOISE > 0) * 1.0, sparse.csc_array, 160),
    ],
    ids=["few", "narrow", "float32", "rounded", "whole numbers", "sparse"],
)
def test_interpolation_is_found_however_it_is_stored(rng, before, after, count):
    X, y = smote(before, rng, count)
    with pytest.raises(ValueError, match="SMOTE"):
        kept_rows(after(X), y)


def with_own_y(X):
    return X, X[:, 0] + X[:, -1] > np.median(X[:, 0] + X[:, -1])


def with_random_y(X, rng):
    return X, rng.random(len(X)) < 0.3


def shares(rng):
    """One class has so few parts that its rows lie on the edges and corners of the simplex."""
    amounts = rng.gamma(0.5, size=(200, 5)) * (rng.random((200, 5)) < 0.3 + ROWS[:, None] % 2)
    amounts[amounts.sum(axis=1) == 0, 0] = 1
    return amounts / amounts.sum(axis=1, keepdims=True), ROWS % 2


GRID = np.array(list(itertools.product(np.linspace(0, 1, 5), repeat=3)))
HONEST = {
    "few discrete columns": lambda rng: with_own_y(rng.integers(0, 3, (500, 4))),
    "one column": lambda rng: with_own_y(rng.normal(size=(500, 1)).round(1)),
    "two columns": lambda rng: with_own_y(rng.normal(size=(3000, 2)).round(1)),
    "one-hot": lambda rng: (np.eye(50)[ROWS % 50], ROWS % 2),
    "party votes": lambda rng: (Y[:, None] ^ (rng.random((200, 16)) < 0.1), Y),
    "derived columns": lambda rng: with_random_y((ROWS[:, None] % 40.0) ** np.arange(1, 9), rng),
    "replicated grid": lambda rng: with_own_y(np.tile(GRID, (3, 1))),
    "rank one": lambda rng: with_own_y(rng.normal(size=(200, 1)) @ NOISE[:1]),
    "rank two": lambda rng: with_own_y((rng.normal(size=(2000, 2)) @ NOISE[:2]).round(3)),
    "one flat class": lambda rng: (
        (rng.normal(size=(200, 2)) @ NOISE[:2] + Y[:, None] * NOISE).round(3),
        Y,
    ),
    "shares": shares,
    "smooth": lambda rng: with_own_y(np.sin(np.outer(np.arange(2000), rng.random(8)) / 200)),
    "ramps": lambda rng: (
        NOISE[ROWS // 10] + (ROWS % 10)[:, None] * rng.normal(size=(20, 30))[ROWS // 10],
        ROWS // 10 % 2,
    ),
    "repeated measures": lambda rng: (
        NOISE[ROWS // 10] + rng.normal(0, 0.05, (200, 30)),
        ROWS < 80,
    ),
    "replicates": lambda rng: with_random_y(NOISE[ROWS // 5], rng),
}


@pytest.mark.parametrize("design", HONEST)
def test_honest_rows_are_left_alone(design):
    for seed in range(10):
        X, y = HONEST[design](np.random.default_rng(seed))
        assert len(kept_rows(X, y)) == len(y)


@pytest.mark.parametrize("kind", [PermutationSelector, IterativePermutationSelector])
def test_one_changed_label_does_not_hide_what_tells_subjects_apart(rng, kind):
    subjects = np.arange(240) // 6
    y = subjects % 2
    X = rng.normal(size=(40, 30))[subjects] + rng.normal(0, 0.3, (240, 30))
    X[:, :3] += 3 * y[:, None]
    y[0] = 1
    with pytest.warns(UserWarning, match="but for 1 row"):
        selector = kind(n_estimators=50, random_state=0).fit(X, y, groups=subjects)
    assert selector.get_support()[:3].all()


@pytest.mark.filterwarnings("ignore:y is constant within each group but for")
def test_changed_labels_hold_the_rate_in_subjects_of_unequal_size():
    selector, rates = PermutationSelector(n_estimators=10, n_permutations=9, alpha=0.1), []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        subjects = np.repeat(np.arange(30), rng.integers(2, 8, 30))
        X = rng.normal(size=(30, 20))[subjects] + rng.normal(0, 0.1, (len(subjects), 20))
        y = subjects % 2
        y[rng.choice(len(y), 3)] ^= 1
        selector.set_params(random_state=seed).fit(X, y, groups=subjects)
        rates.append(selector.get_support().mean())
    assert np.mean(rates) <= 0.1 + 3 * np.sqrt(0.1 * 0.9 / (100 * 20))


AGES = 50 + 12 * NOISE[:, 1]


@pytest.mark.parametrize("kind", SELECTORS)
@pytest.mark.parametrize("ages", [AGES, AGES.round(1)])
def test_a_measurement_as_groups_is_refused(kind, ages):
    with pytest.raises(ValueError, match=r"alone in their group.*covariates"):
        kind().fit(NOISE, NOISE[:, 0], groups=ages)


@pytest.mark.parametrize("groups", [(AGES * 365).astype(int), ROWS.astype(str)])
def test_whole_numbers_and_text_that_group_nothing_are_warned_of(groups):
    with pytest.warns(UserWarning, match="alone in their group"):
        read_samples(NOISE, Y, None, groups, "auto")


@pytest.mark.parametrize(
    ("y", "groups", "n_groups"),
    [
        pytest.param(Y, pd.qcut(AGES, 10), 10, id="bands"),
        pytest.param(ROWS % 2, ROWS // 2 + 0.5, 100, id="matched pairs"),
        pytest.param(ROWS % 2, np.where(ROWS < 180, ROWS // 4, ROWS), 65, id="a few single rows"),
        pytest.param(ROWS < 100, np.where(ROWS < 40, ROWS // 2, ROWS), 180, id="a few came twice"),
        pytest.param(Y, ROWS // 2 + 2**60, 100, id="long identifiers"),
    ],
)
def test_real_groups_pass(y, groups, n_groups):
    assert read_samples(NOISE, y, None, groups, "auto").groups.max() + 1 == n_groups
