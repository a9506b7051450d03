"""The power study's data. Each design takes a Generator, and returns X, y and the true features."""

import numpy as np
import pandas as pd
from scipy import signal, sparse, special, stats
from sklearn.datasets import make_friedman1

from sklearn_permsel.datasets import make_correlated_groups

from .real_data import load


def leading(X, y, count):
    """The first `count` features are the true ones."""
    return X, y, np.arange(X.shape[1]) < count


def _coin(rng, log_odds):
    return (rng.random(len(log_odds)) < special.expit(log_odds)).astype(int)


def _add_shifts(X, y, shifts):
    X[y == 1, : len(shifts)] += shifts
    return leading(X, y, len(shifts))


def shifts(rng):
    genes = rng.standard_normal((60, 2000))
    return _add_shifts(genes, np.arange(60) // 30, np.linspace(0.5, 1.5, 100))


def shifts_real(rng, folder):
    """Planted in the co-expression of the colon data."""
    logs = np.log(load(folder, "colon")[0].to_numpy())
    genes = rng.permutation(stats.zscore(logs - logs.mean(axis=1)[:, None]), axis=1)
    return _add_shifts(genes, rng.permutation(62) % 2, np.linspace(0.5, 1.5, 100))


def few_rows(rng):
    return _add_shifts(rng.standard_normal((16, 10_000)), np.arange(16) // 8, np.full(300, 3))


def one_factor(rng):
    y = rng.standard_normal(100)
    return leading(rng.normal(y[:, None], rng.uniform(0.3, 2, 3000)), y, 3000)


def _linear_predictor(rng, shape, lowest, highest, count):
    X = rng.standard_normal(shape)
    return X, X[:, :count] @ np.linspace(lowest, highest, count)


def linear(rng):
    X, mean = _linear_predictor(rng, (200, 1000), 0.3, 1, 15)
    return leading(X, rng.normal(mean), 15)


def logistic(rng):
    X, log_odds = _linear_predictor(rng, (400, 500), 0.4, 1.4, 15)
    return leading(X, _coin(rng, log_odds), 15)


def counts(rng):
    X, log_mean = _linear_predictor(rng, (200, 500), 0.3, 0.6, 8)
    return leading(X, rng.poisson(np.exp(log_mean + 1)), 8)


def snps(rng):
    X = rng.binomial(2, rng.uniform(0.1, 0.5, 1000), (500, 1000))
    return leading(X, rng.normal(stats.zscore(X[:, :12]) @ np.linspace(0.12, 0.35, 12)), 12)


def friedman(rng):
    return leading(*make_friedman1(200, 500, noise=1, random_state=rng.integers(2**32)), 5)


def u_shapes(rng):
    X = rng.standard_normal((300, 500))
    mean = np.hstack([abs(X[:, :4]), np.cos(2.5 * X[:, 4:6])]).sum(axis=1)
    return leading(X, rng.normal(mean, 0.5), 6)


def windows(rng):
    X = rng.random((400, 300))
    n_inside = np.isclose(X[:, :4], [0.2, 0.35, 0.5, 0.7], rtol=0, atol=0.06).sum(axis=1)
    return leading(X, rng.normal(1.2 * n_inside + 0.6 * np.sin(25 * X[:, 4])), 5)


def variances(rng):
    X, y = rng.standard_normal((200, 1000)), np.arange(200) // 100
    X[y == 1, :20] *= np.linspace(1.4, 2.2, 20)
    return leading(X, y, 20)


def products(rng):
    X = rng.standard_normal((400, 200))
    a, b, c, d = X.T[:4]
    return leading(X, rng.normal(2 * a + 1.5 * (a * b + c * d)), 4)


def xor(rng):
    X = rng.standard_normal((600, 60))
    is_flipped = rng.random(600) < 0.15
    return leading(X, ((X[:, 0] * X[:, 1] < 0) != is_flipped).astype(int), 2)


def madelon_half(rng, folder):
    """The 20 true features are those that correlate strongly with another."""
    X, y = load(folder, "madelon")
    is_true = (abs(np.corrcoef(X.T)) > 0.5).sum(axis=0) > 1
    rows = rng.permutation(len(X))[:1000]
    return X.to_numpy()[rows], y.to_numpy()[rows], is_true


def groups(rng, n_features=2000):
    return make_correlated_groups(100, n_features, random_state=rng.integers(2**32))


def groups_classes(rng):
    X, y, is_true = groups(rng)
    return X, (y > np.median(y)).astype(int), is_true


def lone_feature(rng):
    """The t-test's best case: nothing to learn from other features, and nothing else to find."""
    X, mean = _linear_predictor(rng, (100, 1000), 0.45, 0.45, 1)
    return leading(X, rng.normal(mean), 1)


def cell_types(rng):
    """Sparse counts of eight classes. Each has a gene that is seen only in some of its cells."""
    y, rates = rng.integers(8, size=800), np.tile(rng.lognormal(-2.5, 0.4, 500), (800, 1))
    rates[:, :8] = (y[:, None] == np.arange(8)) * rng.uniform(0.3, 1, 8)
    return leading(sparse.csr_array(rng.poisson(rates)), np.array(list("ABCDEFGH"))[y], 8)


def bumps(rng, n_rows=500, classes=False):
    """The design of Melikechi et al. for IPSS. A correlated neighbour counts as false."""
    innovations = rng.standard_normal((n_rows, 500)) * np.r_[1, np.full(499, 0.75**0.5)]
    X = signal.lfilter([1], [1, -0.5], innovations)
    is_true = rng.permutation(500) < rng.integers(5, 16)
    mean = np.exp(-np.square(X[:, is_true])).sum(axis=1)
    mean -= mean.mean()
    if classes:
        return X, _coin(rng, rng.uniform(1, 3) * mean), is_true
    return X, rng.normal(mean, mean.std() / rng.uniform(0.5, 2) ** 0.5), is_true


def blocks(rng):
    """The linear design of Chamma et al.: ten blocks of five features, correlated at 0.8."""
    shared = rng.standard_normal((1000, 10)).repeat(5, axis=1)
    X, is_true = rng.normal(0.8**0.5 * shared, 0.2**0.5), rng.permutation(50) < 20
    mean = X[:, is_true] @ rng.choice([-3, -2, -1, -0.5, 0.5, 1, 2, 3], 20)
    return X, rng.normal(mean, np.mean(mean**2) ** 0.5 / 4), is_true


# No setting of the selector was chosen on the designs below.


def many_classes(rng):
    """Eight unequal classes, with 40 markers of one class each and 40 genes that vary in all."""
    y = rng.choice(8, 160, p=np.arange(3, 11) / 52)
    X = rng.standard_normal((160, 1500))
    X[:, :40] += (y[:, None] == np.arange(40) % 8) * rng.uniform(0.7, 1.6, 40)
    X[:, 40:80] += rng.normal(0, 0.45, (8, 40))[y]
    return leading(X, np.array(list("ABCDEFGH"))[y], 80)


def categories(rng):
    """Columns of 3 to 20 levels, of which eight shift y."""
    n_levels = rng.integers(3, 21, 120)
    codes = rng.integers(n_levels, size=(500, 120))
    mean = sum(rng.normal(0, 0.35, n_levels[j])[codes[:, j]] for j in range(8))
    return leading(
        pd.DataFrame(np.char.add("level ", codes.astype(str)), dtype="category"),
        rng.normal(mean),
        8,
    )


def read_counts(rng):
    """Negative binomial counts of 20 against 20, with 150 genes changed 1.5 to 3 times."""
    y, means = np.arange(40) // 20, np.tile(rng.lognormal(2.5, 1.8, 3000), (40, 1))
    means[y == 1, :150] *= rng.uniform(1.5, 3, 150) ** rng.choice([-1, 1], 150)
    return leading(rng.poisson(means * rng.gamma(5, 1 / 5, means.shape)), y, 150)


def single_cells(rng):
    """Sparse counts, about 8% non-zero, of which 60 genes are raised in a fifth of the cells."""
    y, rates = rng.random(600) < 0.2, np.tile(rng.lognormal(-3, 1, 1500), (600, 1))
    rates[y, :60] *= rng.uniform(2, 5, 60)
    return leading(sparse.csr_array(rng.poisson(rates)), y, 60)


def clinical(rng):
    """Skewed laboratory values with gaps, yes/no columns, and 12% positives."""
    labs, flags = rng.standard_normal((800, 40)), rng.random((800, 40)) < 0.15
    log_odds = 0.45 * labs[:, :4].sum(axis=1) + 0.9 * flags[:, :3].sum(axis=1) - 2.8
    labs = np.where(rng.random(labs.shape) < 0.2, np.nan, np.exp(labs))
    X = np.hstack([labs[:, :4], flags[:, :3], labs[:, 4:], flags[:, 3:]])
    return leading(X, _coin(rng, log_odds), 7)


def heavy_tails(rng):
    X, mean = _linear_predictor(rng, (150, 800), 0.5, 1.2, 6)
    return leading(X, mean + rng.standard_t(2, 150), 6)


def score(rng, lowest=0):
    """A seven-point score."""
    X, mean = _linear_predictor(rng, (200, 500), 0.25, 0.5, 6)
    return leading(X, lowest + np.digitize(rng.normal(mean), np.linspace(-2, 2, 6)), 6)
