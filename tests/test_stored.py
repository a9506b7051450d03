"""Selectors pickled by a release open in this one, with the same results.

To store the current release: python tests/test_stored.py
"""

import pickle
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import sklearn_permsel
from sklearn_permsel.datasets import make_correlated_groups

FOLDER = Path(__file__).parent / "stored"
X, Y, _ = make_correlated_groups(60, 8, 1, random_state=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.pickle")), ids=lambda path: path.stem)
def test_stored_selectors_open_whole(path):
    for selector, summary, selected in pickle.loads(path.read_bytes()):
        pd.testing.assert_frame_equal(
            selector.summary(),
            pd.DataFrame(summary),
            check_names=False,
            check_dtype=False,
            check_exact=True,
        )
        assert len(selector.pvalues_) == len(selector.ranking_) == X.shape[1]
        assert clone(selector).get_params() == selector.get_params()
        assert "bootstrap" not in repr(selector) and "max_samples" not in repr(selector)
        assert_array_equal(selector.transform(X), selected)
        assert selector.plot().get_title("left")
        plt.close("all")


if __name__ == "__main__":
    kinds = [
        getattr(sklearn_permsel, name) for name in sklearn_permsel.__all__ if name[0].isupper()
    ]
    fits = [kind(random_state=0).fit(X, Y) for kind in kinds]
    design = {"feature_groups": {"pair": [0, 3]}, "adjust_for": [7], "task": "survival"}
    survival = list(zip(Y, X[:, 6] < 0.8, strict=True))
    fits += [kind(random_state=0, **design).fit(X, survival) for kind in kinds]
    stored = [(fit, fit.summary().to_dict(), fit.transform(X)) for fit in fits]
    (FOLDER / f"{sklearn_permsel.__version__}.pickle").write_bytes(pickle.dumps(stored, protocol=4))
