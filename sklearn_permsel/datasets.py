"""Simulated data whose relevant features are known."""

from numbers import Integral

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state, check_scalar

__all__ = ["make_correlated_groups"]

_N_GROUPS = 6
_N_RELEVANT_GROUPS = 3


def make_correlated_groups(
    n_samples: int = 100,
    n_features: int = 200,
    group_size: int = 10,
    *,
    null: bool = False,
    random_state: int | np.random.RandomState | None = None,
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]]:
    """Simulate six groups of correlated features, three of them relevant.

    This is the design of Degenhardt et al. (2019). Each group holds ever noisier
    copies of one uniform base variable, and the other features are uniform noise.
    From the first three base variables,
    ``y = 0.25 exp(4 z1) + 4 / (1 + exp(-20 (z2 - 0.5))) + 3 z3 + N(0, 0.2**2)``.

    Parameters
    ----------
    n_samples : int, default=100
        Number of rows.
    n_features : int, default=200
        Number of columns, at least ``6 * group_size``.
    group_size : int, default=10
        Number of features in each group.
    null : bool, default=False
        Make `y` from fresh base variables, so that no feature is relevant.
    random_state : int, RandomState instance or None, default=None
        Pass an int for the same data on every call.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        The six groups in order, then the noise.
    y : ndarray of shape (n_samples,)
        The response.
    relevant : ndarray of shape (n_features,), dtype=bool
        True for the features that are related to `y`.

    Examples
    --------
    >>> from sklearn_permsel.datasets import make_correlated_groups
    >>> X, y, relevant = make_correlated_groups(random_state=0)
    >>> X.shape, int(relevant.sum())
    ((100, 200), 30)
    """
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    check_scalar(group_size, "group_size", Integral, min_val=1)
    n_grouped = _N_GROUPS * group_size
    check_scalar(n_features, "n_features", Integral, min_val=n_grouped)
    rng = check_random_state(random_state)

    base = rng.uniform(size=(n_samples, _N_GROUPS))
    spread = np.tile(np.linspace(0, 0.5, group_size), _N_GROUPS)
    jitter = spread * rng.normal(0, 0.3, size=(n_samples, n_grouped))
    grouped = np.repeat(base, group_size, axis=1) + 0.01 + jitter
    X = np.hstack([grouped, rng.uniform(size=(n_samples, n_features - n_grouped))])

    z1, z2, z3 = (rng.uniform(size=base.shape) if null else base).T[:_N_RELEVANT_GROUPS]
    y = 0.25 * np.exp(4 * z1) + 4 / (1 + np.exp(-20 * (z2 - 0.5))) + 3 * z3
    y += rng.normal(0, 0.2, size=n_samples)
    relevant = np.arange(n_features) < (0 if null else _N_RELEVANT_GROUPS * group_size)
    return X, y, relevant
