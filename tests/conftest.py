import gc
import warnings

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

gc.set_threshold(100_000)  # Each full collection walks all that Numba has compiled.
matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded_global_state():
    """A selector without `random_state` draws its seed from here."""
    np.random.seed(0)  # noqa: NPY002


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def passengers(rng):
    """A table like Titanic's: survival depends on sex, class and fare."""
    warnings.filterwarnings("ignore", "In column ('Name'|2) .* too rare")  # For this test only.
    n = 600
    sex, deck = rng.choice(["male", "female"], n), rng.integers(1, 4, n)
    fare = rng.lognormal(4 - deck * 0.6, 0.5)
    X = pd.DataFrame(
        {
            "PassengerId": np.arange(n),
            "Pclass": deck,
            "Name": [f"Passenger, Mx. {number}" for number in rng.permutation(n)],
            "Sex": sex,
            "Age": np.where(rng.random(n) < 0.2, np.nan, rng.uniform(1, 80, n)),
            "Fare": fare,
            "Embarked": pd.Series(rng.choice(["S", "C", "Q", None], n), dtype="category"),
        }
    )
    odds = np.exp(2.5 * (sex == "female") - deck + np.log(fare) - 2)
    return X, pd.Series(rng.random(n) < odds / (1 + odds), name="Survived").astype(int)
