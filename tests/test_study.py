"""A quick part of the calibration study, with few trees, and the iterative selector's power."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from benchmarks import calibration, cases
from sklearn_permsel import IterativePermutationSelector
from sklearn_permsel.datasets import make_correlated_groups


@pytest.mark.parametrize("case", [cases.pure_noise, cases.mixed_types])
def test_error_rates_hold(case):
    names = ["perm fdr_bh", "perm max_t", "cv default", "cv holm", "iterative"]
    methods = {name: clone(calibration.METHODS[name]).set_params(n_estimators=20) for name in names}
    records = [calibration.run_data_set("", case, seed, methods) for seed in range(60)]
    table = calibration.summarise(pd.DataFrame(np.concatenate(records).tolist()))
    assert (table.error <= table.nominal + 3 * table.se).all(), table


def test_the_study_catches_a_rate_that_is_too_high():
    records = pd.DataFrame({"error": np.arange(300) % 10 == 0, "seed": range(300)})
    records = records.assign(case="", method="", nominal=0.05, power=1.0)
    assert not calibration.summarise(records).holds.any()


def test_iterating_finds_the_weak_groups():
    scores = []
    for seed in range(4):
        X, y, relevant = make_correlated_groups(100, 500, random_state=seed)
        support = IterativePermutationSelector(random_state=seed).fit(X, y).get_support()
        scores.append(calibration.score(support, relevant, ~relevant))
    scores = pd.DataFrame(scores)
    assert scores.power.mean() >= 0.93
    assert scores.fdr.mean() <= 0.05 + 3 * scores.fdr.sem()


def test_residuals_of_many_classes_reveal_a_weak_feature(rng):
    rounds = []
    for seed in range(6):
        X = rng.normal(size=(1000, 30))
        y = np.digitize(X[:, 0] + 0.15 * X[:, 1] + 0.1 * rng.normal(size=1000), [-0.5, 0.5])
        selector = IterativePermutationSelector(n_estimators=100, random_state=seed)
        rounds.append(selector.fit(X, y).selection_round_[1])
    assert min(rounds) > 0
    assert max(rounds) > 2, "residuals are tested from round 3 on"
