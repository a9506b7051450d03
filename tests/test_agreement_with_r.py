"""Means over seeds against those of the R packages; 4.5 standard errors apart is a fault."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from sklearn_permsel import CVPermutationImportance, PermutationSelector

REFERENCE = Path(__file__).parent / "reference"
MIXED = pd.read_csv(REFERENCE / "mixed.csv")
FEATURES = MIXED.iloc[:, 4:]
RANGER = pd.read_csv(REFERENCE / "ranger_importance.csv").groupby(
    ["target", "task", "importance", "weighted"]
)
RANGER_BAGS = pd.read_csv(REFERENCE / "ranger_bags.csv").groupby(
    ["target", "importance", "weighted", "fraction", "replace"]
)
VITA = pd.read_csv(REFERENCE / "vita_cvpvi.csv").groupby(["target", "folds"])
SEEDS = range(30)
LIMIT = 4.5


def distances(runs, reference):
    reference = reference.set_index("feature").loc[FEATURES.columns]
    variance = reference.sd**2 / reference.runs + np.var(runs, axis=0, ddof=1) / len(runs)
    return ((np.mean(runs, axis=0) - reference["mean"]) / np.sqrt(variance)).abs()


def assert_same_means(runs, reference):
    assert distances(runs, reference).max() < LIMIT, distances(runs, reference)


@pytest.mark.parametrize("case", RANGER.groups, ids=str)
def test_importances_agree_with_ranger(case):
    target, task, importance, weighted = case
    selector = PermutationSelector(
        n_permutations=3, importance=importance, task=task, mtry=2, min_node_size=12
    )
    weights = MIXED.weight if weighted else None
    runs = [
        selector.set_params(random_state=seed)
        .fit(FEATURES, MIXED[target], case_weight=weights)
        .feature_importances_
        for seed in SEEDS
    ]
    assert_same_means(runs, RANGER.get_group(case))


def importances_with_bags(target, importance, weighted, **bagging):
    settings = {"mtry": 2, "min_node_size": 6, "n_estimators": 200, **bagging}
    if importance == "held_out":
        selector = CVPermutationImportance(cv=[(range(80), range(80, 120))], **settings)
    else:
        selector = PermutationSelector(n_permutations=1, importance=importance, **settings)
    weights = MIXED.weight if weighted else None
    return [
        selector.set_params(random_state=seed)
        .fit(FEATURES, MIXED[target], case_weight=weights)
        .feature_importances_
        for seed in SEEDS
    ]


@pytest.mark.parametrize("case", RANGER_BAGS.groups, ids=str)
def test_bags_agree_with_ranger(case):
    *forest, fraction, replace = case
    runs = importances_with_bags(*forest, max_samples=fraction, bootstrap=replace)
    assert_same_means(runs, RANGER_BAGS.get_group(case))


@pytest.mark.parametrize(
    ("importance", "fraction", "replace", "heeded"),
    [
        ("impurity", 0.4, True, {}),
        ("held_out", 0.4, True, {}),
        ("permutation", 0.8, False, {"max_samples": 0.8}),
        ("held_out", 0.8, False, {"max_samples": 0.8}),
    ],
)
def test_bags_would_disagree_if_a_parameter_were_ignored(importance, fraction, replace, heeded):
    forest = "y_number", importance, False
    reference = RANGER_BAGS.get_group((*forest, fraction, replace))
    assert distances(importances_with_bags(*forest, **heeded), reference).max() > LIMIT


@pytest.mark.parametrize("case", VITA.groups, ids=str)
def test_cross_validated_importances_agree_with_vita(case):
    target, n_folds = case
    task = "regression" if MIXED[target].dtype == float else "classification"
    runs = [
        CVPermutationImportance(
            cv=KFold(n_folds, shuffle=True, random_state=seed), task=task, random_state=seed
        )
        .fit(FEATURES, MIXED[target])
        .feature_importances_
        for seed in SEEDS
    ]
    assert_same_means(runs, VITA.get_group(case))


def test_selection_agrees_with_pomona():
    data, pomona = (pd.read_csv(REFERENCE / name) for name in ("correlated.csv", "pomona_perm.csv"))
    n_runs = pomona.runs[0]
    fits = [
        PermutationSelector(random_state=seed).fit(data.iloc[:, 1:], data.y)
        for seed in range(n_runs)
    ]
    selected = np.array([fit.get_support() for fit in fits])
    shares_at_least = np.array([(101 * fit.pvalues_ - 1) / 100 for fit in fits])

    # The reference has no standard deviations, so ours stand in for both sides.
    def error(runs):
        return np.sqrt(2 * np.var(runs, axis=0, ddof=1) / n_runs)

    counts = selected.sum(axis=1)
    assert abs(counts.mean() - pomona.selected_share.sum()) < LIMIT * error(counts)
    # A share of 100 shuffles is known to 0.01 at best, even if all our runs agree.
    gaps = np.abs(shares_at_least.mean(axis=0) - pomona.mean_share_at_least)
    assert (gaps < LIMIT * np.maximum(error(shares_at_least), 0.01 / np.sqrt(n_runs))).all()
    assert selected[:, pomona.selected_share == 1].mean() > 0.95
