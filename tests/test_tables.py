"""Data as people have it gives the result of clean data, or an error that names the cause."""

import datetime
import decimal
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from sklearn_permsel import (
    CVPermutationImportance,
    IterativePermutationSelector,
    PermutationSelector,
)

N = 120
RNG = np.random.default_rng(0)
COUNTS = RNG.integers(0, 100, (N, 4)) * (RNG.random((N, 4)) < 0.7)
Y = COUNTS[:, 0] + RNG.normal(0, 20, N)
NAMES = list("abcd")
SELECTORS = [PermutationSelector, CVPermutationImportance, IterativePermutationSelector]


def importances(X, y=Y, kind=CVPermutationImportance, **fit_params):
    return kind(n_estimators=10, random_state=0).fit(X, y, **fit_params).feature_importances_


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


CONTAINERS = {
    "int8": lambda X: X.astype(np.int8),
    "uint64": lambda X: X.astype(np.uint64) + 2**63,
    "float32, Fortran": lambda X: np.asfortranarray(X, np.float32),
    "big-endian": lambda X: X.astype(">f8"),
    "read-only": read_only,
    "objects": lambda X: X.astype(object),
    "lists": lambda X: X.tolist(),
    "masked": np.ma.masked_array,
    "pandas": pd.DataFrame,
    "pandas, nullable": lambda X: pd.DataFrame(X, dtype="Int64"),
    "pandas, arrow": lambda X: pd.DataFrame(X, dtype="int64[pyarrow]"),
    "pandas, sparse": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(int, 0)),
    "pandas, mixed names": lambda X: pd.DataFrame(X, columns=["a", 1, 2.5, None]),
    "pandas, two-level names": lambda X: pd.DataFrame(
        X, columns=pd.MultiIndex.from_product([["a", "b"], [1, 2]])
    ),
    "polars, odd names": lambda X: pl.DataFrame(X, schema=["*", "^a.*$", "", "é $x$"]),
    "pyarrow": lambda X: pa.table(dict(zip(NAMES, X.T, strict=True))),
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "coo": sparse.coo_array,
}


@pytest.mark.parametrize("kind", SELECTORS)
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_result(container, kind):
    X = CONTAINERS[container](COUNTS)
    selector = kind(n_estimators=10, random_state=0, min_features_to_select=2).fit(X, Y)
    assert_array_equal(selector.feature_importances_, importances(COUNTS * 1.0, kind=kind))
    assert selector.transform(X).shape == (N, selector.get_support().sum())
    assert len(selector.summary()) == 4


def test_memory_mapped_input(tmp_path):
    np.save(tmp_path / "X.npy", COUNTS)
    assert_array_equal(importances(np.load(tmp_path / "X.npy", mmap_mode="r")), importances(COUNTS))


GAPPY = pd.Series(COUNTS[:, 0], dtype=float).mask(np.arange(N) % 7 == 0)
DAYS = pd.to_timedelta(GAPPY, unit="D")
DATES = pd.Timestamp("2020-01-01") + DAYS
NUMBER_COLUMNS = {
    "nullable": GAPPY.astype("Int64"),
    "objects with None": GAPPY.astype(object).where(GAPPY.notna(), None),
    "objects with NA": GAPPY.astype("Float64").astype(object),
    "decimals": GAPPY.map(decimal.Decimal, na_action="ignore"),
    "dates": DATES,
    "dates with a zone": DATES.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
    "date objects": DATES.dt.date,
    "dates as text": DATES.dt.strftime("%Y-%m-%d"),
    "durations": DAYS,
    "times of day": GAPPY.map(
        lambda s: datetime.time(0, int(s // 60), int(s % 60)), na_action="ignore"
    ),
    "numbers as text": GAPPY.map(lambda number: f" {number}" if number == number else ""),
}


@pytest.mark.parametrize(
    "library",
    [lambda X: X, pl.from_pandas, pa.Table.from_pandas],
    ids=["pandas", "polars", "pyarrow"],
)
@pytest.mark.parametrize("column", NUMBER_COLUMNS)
def test_columns_that_count_as_numbers(column, library):
    clean = pd.DataFrame(COUNTS, columns=NAMES).assign(a=GAPPY)
    assert_array_equal(
        importances(library(clean.assign(a=NUMBER_COLUMNS[column]))), importances(clean)
    )


@pytest.mark.parametrize("library", [lambda X: X, pa.Table.from_pandas])
@pytest.mark.parametrize(
    "levels", [["low", "mid", "high", "top"], [30, 10, 40, 20], [0.5, 2.0, 1.0, 3.0]]
)
def test_ordered_categories_count_as_numbers(library, levels):
    ranks = COUNTS[:, 0] // 25
    ordered = pd.Categorical.from_codes(ranks, levels, ordered=True)
    expected = importances(np.column_stack([ranks, COUNTS[:, 1]]))
    assert_array_equal(
        importances(library(pd.DataFrame({"a": ordered, "b": COUNTS[:, 1]}))), expected
    )
    enum = pl.Series(list(map(str, ordered)), dtype=pl.Enum(list(map(str, levels))))
    assert_array_equal(importances(pl.DataFrame({"a": enum, "b": COUNTS[:, 1]})), expected)


@pytest.mark.parametrize(
    "column",
    [
        pd.cut(GAPPY, np.arange(-1, 100)),
        GAPPY.astype("Int64").astype(pd.CategoricalDtype(range(100), True)),
        DATES.dt.to_period("D"),
    ],
    ids=["intervals", "ordered integers", "periods"],
)
def test_pandas_own_ordered_types(column):
    assert_array_equal(importances(column.to_frame()), importances(GAPPY.to_frame()))


def test_text_is_the_same_in_every_library_and_under_any_names(passengers):
    X, y = passengers
    X = X.assign(Adult=(X.Age > 18).astype("boolean").mask(X.Age.isna()))
    expected = importances(X, y)
    renamed = X.assign(
        Sex=X.Sex.map({"male": "a", "female": "z"}),
        Embarked=X.Embarked.cat.rename_categories([9, 1, 5]),
    )
    for other in (
        renamed,
        pl.from_pandas(X),
        pa.Table.from_pandas(X),
        X.to_numpy(),
        X.convert_dtypes(),
    ):
        assert_array_equal(importances(other, y), expected)


@pytest.mark.parametrize("kind", SELECTORS)
def test_unordered_levels_and_missingness_are_found(rng, kind):
    levels, is_missing = rng.integers(0, 30, 600), rng.random(600) < 0.4
    X = pd.DataFrame(rng.normal(size=(600, 4)), columns=NAMES)
    X = X.assign(a=pd.Categorical(levels), b=X.b.mask(is_missing))
    y = rng.normal(size=30)[levels] + 2 * is_missing + rng.normal(size=600)
    assert kind(n_estimators=50, random_state=0).fit(X, y).get_support()[:2].all()


@pytest.mark.parametrize(
    ("column", "error", "message"),
    [
        (np.where(np.arange(N) == 5, np.inf, 1), ValueError, "contains infinity"),
        ([1.5] * (N - 1) + ["high"], ValueError, "mixes kinds"),
        ([f"{i}.5" for i in range(N - 1)] + ["high"], ValueError, "holds the text 'high'"),
        ([f"{i},5" for i in range(N)], ValueError, "holds the text '0,5'"),
        (pd.date_range("2020", periods=N).strftime("%d/%m/%Y"), ValueError, "holds the text"),
        ([[1]] * N, TypeError, r"holds \[1\]"),
        (np.ones(N, complex), TypeError, "holds"),
    ],
)
def test_an_unusable_column_is_named(column, error, message):
    with pytest.raises(error, match=f"Column 'bad' of X .*{message}"):
        importances(pd.DataFrame({"good": Y, "bad": column}))


def test_repeated_names_are_refused():
    with pytest.raises(ValueError, match=r"repeated column names: \['a'\]"):
        importances(pd.DataFrame(COUNTS, columns=list("abac")))


@pytest.mark.parametrize("kind", SELECTORS)
def test_rows_match_by_position_and_nothing_is_changed(kind):
    X, weights = pd.DataFrame(COUNTS * 1.0), np.arange(N) % 3 * 1.0
    y, backwards = pd.Series(Y, index=X.index[::-1]), pd.Series(weights, index=X.index[::-1])
    arguments, copies = (X, y, backwards), (X.copy(), y.copy(), backwards.copy())
    assert_array_equal(
        importances(X, y, kind, case_weight=backwards),
        importances(COUNTS, Y, kind, case_weight=weights),
    )
    assert all(argument.equals(copy) for argument, copy in zip(arguments, copies, strict=True))


@pytest.mark.parametrize("kind", SELECTORS)
def test_zero_weight_drops_the_row_first(kind):
    kept = np.arange(N) % 3 > 0
    found = importances(
        np.where(kept[:, None], COUNTS, np.inf), np.where(kept, Y, np.nan), kind, case_weight=kept
    )
    assert_array_equal(found, importances(COUNTS[kept], Y[kept], kind))


@pytest.mark.parametrize("make", [np.asarray, sparse.csr_array])
def test_genotypes_are_never_copied_to_floats(rng, make):
    genotypes = (rng.random((500, 40_000), np.float32) < 0.05).astype(np.int8)
    X, selector = make(genotypes), PermutationSelector(n_estimators=1, n_permutations=9, mtry=50)
    selector.fit(X[:, :50], np.arange(500) % 2)  # Compiling takes memory too.
    tracemalloc.start()
    selector.fit(X, np.arange(500) % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * genotypes.nbytes + selector.null_importances_.nbytes


@pytest.fixture
def keeps_all():
    return PermutationSelector(n_estimators=5, min_features_to_select=99)


def test_set_output_keeps_values_and_types(passengers, keeps_all):
    X, y = passengers
    X = X.assign(Big=2**60 + X.PassengerId, Day=pd.Timestamp("2020"), Flag=True).set_axis(
        X.index[::-1]
    )
    pd.testing.assert_frame_equal(keeps_all.set_output(transform="pandas").fit_transform(X, y), X)
    polars = pl.from_pandas(X)
    assert keeps_all.transform(polars).dtypes["Big"] == np.int64
    for given in (polars, X):
        out = keeps_all.set_output(transform="polars").fit_transform(given, y)
        assert out.rows() == polars.rows() and out.schema == polars.schema


def test_unselected_columns_do_not_affect_the_array(passengers):
    X = passengers[0].drop(columns="Pclass")
    selector = PermutationSelector(n_estimators=20, max_features_to_select=1).fit(X, X.Fare)
    for table in (X, pl.from_pandas(X)):
        selected = selector.transform(table)
        assert selected.dtype == float
        assert_array_equal(selected[:, 0], X.Fare)
        assert not np.shares_memory(selected, X.Fare.to_numpy())


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("library", [lambda X: X, pl.from_pandas, pa.Table.from_pandas])
def test_names_are_kept_and_reordered_columns_are_refused(passengers, keeps_all, library):
    X, y = passengers
    assert list(keeps_all.fit(library(X), y).get_feature_names_out()) == list(X)
    with pytest.raises(ValueError, match="feature names should match"):
        keeps_all.transform(library(X.iloc[:, ::-1]))


def test_text_comes_out_as_objects_with_nan(passengers, keeps_all):
    X, y = passengers
    out = keeps_all.fit_transform(pl.from_pandas(X), y)
    assert_array_equal(pd.isna(out), X.isna())
    assert out[0].tolist()[:4] == X.iloc[0].tolist()[:4]


@pytest.mark.parametrize("make", [np.asarray, sparse.csr_matrix, pd.DataFrame])
def test_inverse_transform(make):
    selector = PermutationSelector(n_estimators=20, max_features_to_select=1).fit(make(COUNTS), Y)
    restored = selector.inverse_transform(selector.transform(make(COUNTS)))
    assert_array_equal(
        restored.toarray() if sparse.issparse(restored) else restored, COUNTS * [1, 0, 0, 0]
    )


@pytest.mark.parametrize("make", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_selecting_nothing_warns_with_the_remedies(make):
    X = make(np.ones((N, 2)))
    with pytest.warns(UserWarning, match="min_features_to_select=1"):
        selector = PermutationSelector(n_estimators=5)
        empty = selector.fit_transform(X, Y)
    assert empty.shape == (N, 0)
    assert_array_equal(selector.inverse_transform(empty), np.zeros((N, 2)))
