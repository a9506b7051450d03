"""Selectors pickled by a release open in this one, with the same results.

To store the current release: python tests/test_stored.py
"""

import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import sklearn_permsel
from sklearn_permsel.datasets import make_correlated_groups

FOLDER = Path(__file__).parent / "stored"
X, Y, _ = make_correlated_groups(60, 8, 1, random_state=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.pickle")), ids=lambda path: path.stem)
def test_stored_selectors_open_whole(path):
    for selector, summary, selected in pickle.loads(path.read_bytes()):
        assert selector.summary().to_dict() == summary
        assert_array_equal(selector.transform(X), selected)
        assert selector.plot().get_title("left")


if __name__ == "__main__":
    kinds = [
        getattr(sklearn_permsel, name) for name in sklearn_permsel.__all__ if name[0].isupper()
    ]
    fits = [kind(random_state=0).fit(X, Y) for kind in kinds]
    stored = [(fit, fit.summary().to_dict(), fit.transform(X)) for fit in fits]
    (FOLDER / f"{sklearn_permsel.__version__}.pickle").write_bytes(pickle.dumps(stored, protocol=4))
