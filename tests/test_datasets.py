import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_permsel.datasets import make_correlated_groups


def test_the_data_follow_the_published_design():
    X, y, relevant = make_correlated_groups(20_000, 20, 3, random_state=0)
    z1, z2, z3 = X[:, [0, 3, 6]].T - 0.01
    noise = y - 0.25 * np.exp(4 * z1) - 4 / (1 + np.exp(-20 * (z2 - 0.5))) - 3 * z3
    assert_allclose([noise.mean(), noise.std()], [0, 0.2], atol=0.005)
    assert_allclose((X[:, 1:3] - X[:, :1]).std(axis=0), [0.075, 0.15], rtol=0.03)
    assert_array_equal(relevant, np.arange(20) < 9)


def test_null_data_have_no_relevant_feature():
    X, y, relevant = make_correlated_groups(20_000, 6, 1, null=True, random_state=0)
    assert not relevant.any()
    assert np.abs(np.corrcoef(X.T, y)[-1, :-1]).max() < 4.5 / np.sqrt(20_000)


def test_the_groups_must_fit():
    with pytest.raises(ValueError, match="n_features"):
        make_correlated_groups(n_features=59)
