"""Warnings name the user's line, however deep the call."""

import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from sklearn_permsel import PermutationSelector

CALLS = {
    "fit": lambda selector, X, y: selector.fit(X, y).transform(X),
    "fit_transform": lambda selector, X, y: selector.fit_transform(X, y),
    "pipeline": lambda selector, X, y: make_pipeline(selector, "passthrough").fit(X, y),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_warnings_point_at_the_caller(rng, call):
    X = rng.normal(size=(40, 3))
    selector = PermutationSelector(LinearRegression(), n_permutations=3, correction="holm")
    with pytest.warns(UserWarning, match="null is too small|No features") as caught:
        call(selector, X, X[:, 0])
    places = [(warning.filename, warning.lineno) for warning in caught]
    assert places == [(__file__, call.__code__.co_firstlineno)] * 2
