"""The calibration study's data. Each case returns X, y, and masks of true and null features."""

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1

from sklearn_permsel.datasets import make_correlated_groups

from .real_data import load


def _first_are_true(X, y, count):
    is_true = np.arange(X.shape[1]) < count
    return X, y, is_true, ~is_true


def pure_noise(rng):
    return _first_are_true(rng.normal(size=(100, 200)), rng.normal(size=100), 0)


def one_among_correlated(rng):
    """One true feature, and 50 blocks of 10 nulls with a correlation of 0.8 within each."""
    blocks = np.repeat(rng.normal(size=(100, 50)), 10, axis=1)
    x = rng.normal(size=100)
    X = np.column_stack([x, 2 * blocks + rng.normal(size=(100, 500))])
    return _first_are_true(X, x + rng.normal(size=100), 1)


def mixed_types(rng):
    numbers = [
        rng.normal(size=(100, 40)),
        rng.binomial(2, rng.uniform(0.1, 0.5, 40), (100, 40)),
        rng.random((100, 40)) < 0.04,
        np.ones((100, 5)),
    ]
    X = pd.DataFrame(np.hstack(numbers))
    for n_levels in range(3, 13):
        X[X.shape[1]] = pd.Categorical(rng.integers(n_levels, size=100))
    return _first_are_true(X, X[0] + rng.normal(size=100), 1)


def half_relevant(rng):
    """Half of the features are noisy measurements of what drives y."""
    driver = rng.normal(size=100)
    X = rng.normal(size=(100, 100))
    X[:, :50] += np.outer(driver, np.linspace(0.3, 1.5, 50))
    return _first_are_true(X, driver + rng.normal(0, 0.5, 100), 50)


def heavy_tailed(rng):
    X = rng.normal(size=(100, 200))
    return _first_are_true(X, 2 * X[:, 0] + rng.standard_t(2, 100), 1)


def heteroscedastic(rng):
    X = rng.normal(size=(100, 200))
    return _first_are_true(X, rng.normal(1.5 * X[:, 0], np.exp(X[:, 0] / 1.5)), 1)


def rare_positives(rng):
    X, y = rng.normal(size=(150, 200)), np.arange(150) < 15
    X[y, 0] += 1.5
    return _first_are_true(X, y, 1)


def friedman(rng):
    return _first_are_true(*make_friedman1(150, 10, noise=1, random_state=rng.integers(2**32)), 5)


def correlated_groups(rng, group_size):
    X, y, _ = make_correlated_groups(100, 5000, group_size, random_state=rng.integers(2**32))
    return _first_are_true(X, y, 3 * group_size)


def shuffled_response(rng, folder, name):
    X, y = load(folder, name)
    return _first_are_true(X.to_numpy(), rng.permutation(y.to_numpy()), 0)


def known_nulls(rng, folder, name):
    """The real data, and 1,000 of its columns with their rows shuffled together."""
    X, y = (part.to_numpy() for part in load(folder, name))
    nulls = rng.permutation(X[:, rng.choice(X.shape[1], 1000, replace=False)])
    is_null = np.arange(X.shape[1] + 1000) >= X.shape[1]
    return np.hstack([X, nulls]), y, np.zeros_like(is_null), is_null
