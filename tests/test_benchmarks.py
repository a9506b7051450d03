"""The speed benchmark reports what it measured, and no more."""

import numpy as np
import pytest

from benchmarks import peers, speed, workloads


@pytest.mark.parametrize(
    ("theirs", "expected"),
    [(49.99, "49"), (50, "50"), (199.9, "190"), (9.99, "9.9"), (0.29, "0.29"), (14_999, "14,000")],
)
def test_a_ratio_is_rounded_down_to_two_digits(theirs, expected):
    assert speed.ratio(theirs, 1) == expected


def test_approximate_splits_do_not_count_as_the_fastest_exact_peer():
    theirs = {"ranger": 10, "intelex": 8, "scikit-learn": 9, "fastforest": 4}
    assert speed.table_row("a", 2, theirs) == "| a | 2 | 10 | 5.0 | 8 (intelex) | 4.0 | 4 | 2.0 |"
    assert speed.table_row("a", 2, {}) == "| a | 2 |" + "  |" * 6


@pytest.mark.parametrize(("n_trees", "expected"), [(1000, 101), (500, 51), (5, 0.51)])
def test_few_trees_do_not_inflate_the_cost_of_a_peers_call(n_trees, expected):
    assert peers._forest_seconds(lambda count: 1 + count / 10, n_trees) == pytest.approx(expected)


def test_a_run_selects_rows_by_prefix_and_resumes_from_its_log(tmp_path, monkeypatch, capsys):
    seconds = iter(range(1, 10))
    monkeypatch.setattr(speed, "measure", lambda *_: (next(seconds), {}))
    log = ["--log", str(tmp_path / "log")]
    speed.main([*log, "--only", "medium, 10 c"])
    capsys.readouterr()
    speed.main([*log, "--only", "medium", "counts, 1,0", "--skip", "medium, "])
    speed.main([*log, "--only", "medium, 10 c"])
    rows = [row.split(" | ")[:2] for row in capsys.readouterr().out.splitlines() if "|  |" in row]
    assert rows == [
        ["| medium", "2"],
        ["| counts, 1,000 x 2,000, 100 trees", "3"],
        ["| medium, 10 classes", "1"],
    ]


def test_sparse_counts_have_their_density_and_their_markers():
    X, y = workloads.sparse_counts(4000, 500, n_classes=4, density=0.03)
    assert X.nnz / np.prod(X.shape) == pytest.approx(0.03, rel=0.02)
    means = np.array([X[y == label].mean(axis=0) for label in range(4)])
    owners = np.repeat(range(4), workloads.MARKERS_PER_CLASS)
    np.testing.assert_array_equal(means.argmax(axis=0)[: len(owners)], owners)
