"""Sparse X against the same values in an array, and sparse bins against a byte a cell."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from selectors_under_test import ALL, quick

from sklearn_permsel._fingerprint import fingerprint
from sklearn_permsel._forest import SparseBins, count_bins, count_fullest
from sklearn_permsel._inference.hypotheses import Hypotheses
from sklearn_permsel._inference.units import Units
from sklearn_permsel._input.copies import _hash_parts
from sklearn_permsel._input.features import bin_features
from sklearn_permsel._input.outcome import Outcome
from sklearn_permsel._input.resampling import undo_resampling
from sklearn_permsel._input.samples import read_samples
from sklearn_permsel._input.tables import check_table
from sklearn_permsel._input.target import Target
from sklearn_permsel._looks.examination import Examiner, Shuffled
from sklearn_permsel._looks.products import Partners
from sklearn_permsel._looks.responses import read_responses
from sklearn_permsel._looks.statistics import PATTERNS
from sklearn_permsel._parallel import Runner
from sklearn_permsel._study.censoring import _screen
from sklearn_permsel._study.effects import _rank_correlations

N = 1200


def awkward_table(rng, n_rare=40):
    """Mostly zeros, with every kind of column among them."""

    def some(share, values, filling=0):
        return np.where(rng.random(N) < share, values, filling)

    normal = rng.normal(size=N)
    gappy = some(0.3, np.nan, normal)
    columns = [some(0.3, normal), some(0.3, abs(normal)), some(0.3, -abs(normal)), some(0.4, gappy)]
    columns += [rng.normal(size=N), some(0.1, normal, np.nan), some(0.05, 0, 7), some(0.05, np.nan)]
    columns += [np.zeros(N), np.full(N, np.nan), some(0.05, 1), np.arange(N) == 5]
    columns += [some(0.02, rng.poisson(2, N)) for _ in range(n_rare)]
    return np.column_stack(columns)


def untidy(X, kind):
    """Store each value as two halves, in reverse order, and some zeros too."""
    rows, columns = np.nonzero((X != 0) | (np.arange(N)[:, None] % 50 == 0))
    tidy = kind((X[rows, columns], (rows, columns)), shape=X.shape)
    lines = np.repeat(np.arange(len(tidy.indptr) - 1), np.diff(tidy.indptr))
    order = np.lexsort((-tidy.indices, lines)).repeat(2)
    return kind((tidy.data[order] / 2, tidy.indices[order], 2 * tidy.indptr), shape=X.shape)


CONTAINERS = {
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "coo": sparse.coo_array,
    "untidy csr": lambda X: untidy(X, sparse.csr_array),
    "untidy csc": lambda X: untidy(X, sparse.csc_array),
    "pandas": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    "pandas, mixed": lambda X: pd.DataFrame(X).astype(
        {j: pd.SparseDtype(float, [0, np.nan, 7][j % 3]) for j in range(1, X.shape[1])}
    ),
}


def contents(X, rows=slice(None)):
    features, directions = bin_features(check_table(X, 2), rows, 1)
    places = zip(features.value_starts, features.n_bins.astype(int), strict=True)
    values = [features.bin_values[start : start + count] for start, count in places]
    bins = list(vars(features.bins).values()) if features.is_sparse else [features.bins]
    return [features.is_sparse, *bins, *features[1:4], directions, np.concatenate(values)]


def assert_all_equal(found, expected):
    for pair in zip(found, expected, strict=True):
        assert_array_equal(*pair)


@pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize(("n_rare", "is_sparse"), [(40, True), (1, False)])
def test_the_values_decide_the_bins_and_their_form(rng, make, n_rare, is_sparse):
    X = awkward_table(rng, n_rare)
    table = make(X)
    before = fingerprint(table.data) if sparse.issparse(table) else None
    for rows in (slice(None), np.flatnonzero(rng.random(N) < 0.9)):
        expected = contents(X, rows)
        assert expected[0] == is_sparse
        assert_all_equal(contents(table, rows), expected)
    assert before is None or fingerprint(table.data) == before


@pytest.mark.parametrize("dtype", [bool, np.int8, np.int64, np.float32])
def test_every_type_of_number_is_binned_as_in_an_array(rng, dtype):
    X = (rng.integers(-3, 9, (N, 6)) * (rng.random((N, 6)) < 0.05)).astype(dtype)
    frame = pd.DataFrame(X).astype(pd.SparseDtype(dtype, dtype(0)))
    for table in (sparse.csr_array(X), frame):
        assert_all_equal(contents(table), contents(X))


def test_bins_that_prove_too_full_only_at_the_end_are_all_kept(rng):
    X = rng.poisson(np.repeat([0.01, 3], [400, 100]), (N, 500))
    halves = [
        np.asarray(bin_features(part, slice(None), 1)[0].bins) for part in np.hsplit(X, [400])
    ]
    for table in (X, sparse.csr_array(X)):
        features = bin_features(table, slice(None), 2)[0]
        assert not features.is_sparse
        assert_array_equal(features.bins, np.vstack(halves))


def test_infinity_is_refused_by_its_column():
    with pytest.raises(ValueError, match="Column 2 of X contains infinity"):
        contents(sparse.csr_array(([1, -np.inf], ([0, 9], [0, 2])), shape=(N, 3)))


BINS = st.sampled_from([0, 0, 1, 254, 255])


@given(arrays(np.uint8, st.tuples(st.integers(1, 5), st.integers(1, 9)), elements=BINS), st.data())
def test_sparse_bins_act_as_the_array(dense, data):
    bins, counts = SparseBins.from_dense(dense), count_bins(dense)
    assert_array_equal(bins, dense)
    assert_array_equal(count_bins(bins), counts)
    assert_array_equal(count_fullest(bins), counts.max(axis=1))
    assert_array_equal(bins.default_bins, [np.flatnonzero(c == c.max())[-1] for c in counts])
    chosen = np.array(data.draw(st.lists(st.integers(0, len(dense) - 1))), np.intp)
    assert_array_equal(bins[chosen], dense[chosen])
    assert_array_equal(SparseBins.concatenate([bins[:2], bins[2:]]), dense)
    rows = np.unique(data.draw(st.lists(st.integers(0, dense.shape[1] - 1), min_size=1)))
    assert_array_equal(bins.at_rows(rows), dense[:, rows])


@pytest.mark.parametrize("name", ["untidy csr", "pandas, mixed"])
def test_rows_hash_as_in_an_array(rng, name):
    X, rows = awkward_table(rng), np.arange(3, N)
    arguments = rows, np.arange(X.shape[1]), len(rows)
    assert_array_equal(_hash_parts(CONTAINERS[name](X), *arguments), _hash_parts(X, *arguments))


def make_units(design, rng):
    of_row = rng.permutation(N) % 400 if "groups" in design else np.arange(N)
    count = of_row.max() + 1
    blocks = np.arange(count) % (30 if "blocks" in design else 1)
    weights = 5 * rng.exponential(size=N) if "weights" in design else None
    units = Units(of_row, blocks, np.empty((0, count)), weights)
    return units.conditioned(blocks, rng.normal(size=(2 * ("covariates" in design), count)))


def all_looks(features, units, y, permutations):
    n_classes = int(y.max()) + 1 if y.dtype.kind == "i" else 0
    outcome = Outcome(Target(y[units.of_row], n_classes, "", None, np.arange(n_classes)), {})
    every, shuffled = np.arange(len(features.bins)), read_responses(outcome, units)
    shuffled = Shuffled(shuffled, units, permutations)
    examiner = Examiner(features, Hypotheses.singles(len(every)), Runner(1, False, ""))
    looks = examiner.statistics(every, shuffled, 12, dict.fromkeys(PATTERNS, 1))
    looks += examiner.products(every, shuffled, Partners(every[:3], every[:3] > 0), 1)
    return {look.name: look for look in looks}


DESIGNS = ["plain", "blocks", "groups", "weights", "covariates", "groups, weights, blocks"]
DESIGNS += ["groups, weights, blocks, covariates"]


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("n_classes", [0, 3])
def test_statistics_do_not_depend_on_the_form_of_the_bins(rng, design, n_classes):
    table, units = pd.DataFrame(awkward_table(rng)), make_units(design, rng)
    table["ward"] = pd.Categorical(rng.choice(5, N, p=[0.05, 0.8, 0.05, 0.05, 0.05]))
    y = rng.normal(size=units.count) + units.means(table[[1]].to_numpy().T)[0]
    y = np.digitize(y, [0, 1]) if n_classes else y
    features = bin_features(table, slice(None), 1)[0]
    features = features.take(np.flatnonzero(~features.is_constant()))
    assert features.is_sparse
    rest = units, y, units.draw_permutations(16, rng)
    found, expected = all_looks(features, *rest), all_looks(features.spread_out(), *rest)
    assert found.keys() == expected.keys() >= {"levels", "window", "missing", "products"}
    # Weights and covariates are rounded at another step, which moves a statistic slightly.
    is_exact = "weights" not in design and "covariates" not in design
    for name, look in expected.items():
        # The sums of a full feature's squares can outgrow the whole numbers of single precision.
        has_same_bits = design == "plain" and name != "products"
        tolerance = 0 if has_same_bits else 1e-3 if is_exact else 0.05
        assert_array_equal(found[name].applies, look.applies, name)
        values = found[name].values[look.applies], look.values[look.applies]
        assert_allclose(*values, tolerance, tolerance, err_msg=name)


def test_a_feature_that_is_a_covariate_has_nothing_left_to_test(rng):
    X, units = rng.poisson(0.05, (N, 3)), make_units("plain", rng)
    units = units.conditioned(units.blocks, X.T[:1] * 1.0)
    features, permutations = bin_features(X, slice(None), 1)[0], units.draw_permutations(16, rng)
    looks = all_looks(features, units, rng.normal(size=N), permutations)
    assert_array_equal(looks["line"].applies, [False, True, True])


@pytest.mark.parametrize("design", DESIGNS)
def test_effects_and_censoring_do_not_depend_on_the_form_of_the_bins(rng, design):
    features, units = bin_features(awkward_table(rng), slice(None), 1)[0], make_units(design, rng)
    columns = units.centred(rng.normal(size=(2, units.count)))
    columns /= np.linalg.norm(columns, axis=1, keepdims=True)
    for measure in (
        lambda each: _rank_correlations(each, columns, units),
        lambda each: _screen(each, columns[0], units),
        lambda each: each.commonest_share(),
        lambda each: each.excess_correlation(),
    ):
        assert_allclose(measure(features), measure(features.spread_out()), atol=1e-9)


@pytest.mark.parametrize("kind", ALL)
def test_each_selector_gives_the_same_result_in_every_container(rng, kind):
    X = awkward_table(rng)
    y = 2 * X[:, 1] + 4 * X[:, 10] + 3 * X[:, 12] + rng.normal(size=N)
    expected = quick(kind, alpha=0.2).fit(X, y)
    assert expected.support_[[1, 10, 12]].all()
    for name in ("csr", "pandas"):
        found = quick(kind, alpha=0.2).fit(CONTAINERS[name](X), y)
        assert_array_equal(found.pvalues_, expected.pvalues_)
        assert_array_equal(found.scores_, expected.scores_)


def test_memory_follows_the_stored_values(rng):
    n_rows, n_features, n_stored = 30_000, 10_000, 50_000
    places = rng.integers(n_rows, size=n_stored), rng.integers(n_features, size=n_stored)
    X = sparse.csr_array((np.ones(n_stored), places), shape=(n_rows, n_features))
    y, units = rng.normal(size=n_rows), Units.from_groups(np.arange(n_rows), None)
    tracemalloc.start()
    undo_resampling(X, read_samples(X, y > 0, None, None, "auto"))
    features = bin_features(X, slice(None), 1)[0]
    all_looks(features, units, y, units.draw_permutations(12, rng))
    _rank_correlations(features, y[None], units)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n_rows * n_features / 4
