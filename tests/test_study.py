"""A quick part of the calibration study, and the judges of error rates themselves."""

import numpy as np
import pandas as pd
import pytest
from rates import assert_rate
from sklearn.base import clone

from benchmarks import calibration, cases


@pytest.mark.parametrize("case", [cases.pure_noise, cases.mixed_types])
@pytest.mark.parametrize("method", ["perm fdr_bh", "perm max_t", "cv holm", "iterative"])
def test_error_rates_hold(monkeypatch, case, method):
    # At this level, 100 sets are enough to catch twice the rate.
    selector = clone(calibration.METHODS[method]).set_params(alpha=0.2, n_estimators=10)
    if hasattr(selector, "n_permutations"):
        selector.set_params(n_permutations=19)
    monkeypatch.setitem(calibration.METHODS, method, selector)
    records = [calibration.run_data_set("", case, seed, [method])[0] for seed in range(100)]
    assert_rate([record["error"] for record in records], 0.2)


@pytest.mark.parametrize(
    ("errors", "holds"),
    [
        ([1, 1, 1, 0], False),
        (np.arange(60) % 5 == 0, False),
        (np.arange(600) % 10 == 0, False),
        (np.arange(600) % 20 == 0, True),
    ],
)
def test_both_judges_catch_a_rate_that_is_too_high(errors, holds):
    records = pd.DataFrame({"error": errors}, dtype=float)
    records = records.assign(case="", method="", seed=0, nominal=0.05, power=1.0)
    assert calibration.summarise(records).holds.all() == holds
    if holds:
        assert_rate(errors, 0.05)
    else:
        with pytest.raises(AssertionError):
            assert_rate(errors, 0.05)
