"""Text as readers leave it gives the result of clean data, or a message that names the cause."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from sklearn_permsel import (
    CVPermutationImportance,
    IterativePermutationSelector,
    PermutationSelector,
)
from sklearn_permsel._input.features import bin_features
from sklearn_permsel._input.samples import read_samples

SELECTORS = [PermutationSelector, CVPermutationImportance, IterativePermutationSelector]
READERS = {
    "pandas": pd.read_csv,
    "polars": lambda file: pl.read_csv(file, infer_schema_length=None),
}
WEIGHTS = np.random.default_rng(0).normal(70, 8, 3000).round(1)
NOISE = np.random.default_rng(1).normal(size=(120, 3))
ROWS = np.arange(120)


@pytest.fixture(params=READERS)
def read(request):
    """Write cells to a CSV file, and read it as a table with the columns `a` and `row`."""

    def read(cells):
        text = pd.DataFrame({"a": cells, "row": range(len(cells))}).to_csv(index=False)
        return READERS[request.param](io.BytesIO(text.encode()))

    return read


def binned(X):
    features, _ = bin_features(X, slice(None), 1)
    return features.bins.tolist(), features.is_category.tolist()


def samples(y, task="auto", groups=None):
    return read_samples(np.zeros((len(y), 1)), y, None, groups, task)


def importances(kind, X, y, **fit_params):
    return kind(n_estimators=10, random_state=0).fit(X, y, **fit_params).feature_importances_


@pytest.mark.parametrize("marker", ["?", " ?", "-", ".", " ", "NA", "n/a", "NULL", "#DIV/0!"])
@pytest.mark.parametrize(("n_rows", "step"), [(8, 8), (3000, 3000), (3000, 2)])
@pytest.mark.parametrize("dtype", [float, int])
def test_markers_among_numbers_are_missing_values(read, marker, n_rows, step, dtype):
    numbers, is_missing = WEIGHTS[:n_rows].astype(dtype), np.arange(n_rows) % step == 1
    clean = read(np.where(is_missing, np.nan, numbers))
    assert binned(read(np.where(is_missing, marker, numbers.astype(str)))) == binned(clean)


def test_a_spreadsheet_mix_of_numbers_and_text_is_numbers():
    mixed = pd.DataFrame({"a": [1.5, "?", " 2.5", 4, None, "-"]})
    assert binned(mixed) == binned(pd.DataFrame({"a": [1.5, None, 2.5, 4, None, None]}))


def test_a_unicode_minus_is_a_minus(read):
    cells = [str(number).replace("-", "\N{MINUS SIGN}") for number in (WEIGHTS - 70).round(1)]
    assert binned(read(cells)) == binned(read((WEIGHTS - 70).round(1)))


@pytest.mark.parametrize("n_rows", [100, 3000])
@pytest.mark.parametrize(
    "spell",
    [
        lambda number: str(number).replace(".", ","),
        lambda number: f"{number}%",
        lambda number: "<LOD" if number < 70 else str(number),
        lambda number: ">80" if number > 80 else str(int(number)),
    ],
)
def test_numbers_that_need_a_guess_are_refused_at_any_size(read, spell, n_rows):
    with pytest.raises(ValueError, match="Column 'a' of X looks like numbers"):
        binned(read([spell(number) for number in WEIGHTS[:n_rows]]))


def moment(number):
    return pd.Timestamp("2022") + pd.Timedelta(days=number, minutes=number)


@pytest.mark.parametrize("n_rows", [8, 100, 3000])
@pytest.mark.parametrize(
    "spell",
    [
        lambda number: f"{moment(number):%d-%b-%y}",
        lambda number: f"{moment(number):%b %d, %Y}",
        lambda number: f"{moment(number):%H:%M}",
        lambda number: str(pd.Timedelta(days=number)),
        lambda number: f"{number} kg",
        lambda number: f"USD {number:.2f}",
    ],
)
def test_other_spellings_of_a_measurement_are_warned_of_at_any_size(read, spell, n_rows):
    with pytest.warns(UserWarning, match="In column 'a' .* Convert measurements"):
        binned(read([spell(number) for number in WEIGHTS[:n_rows]]))


@pytest.mark.parametrize("kind", SELECTORS)
def test_names_and_identifiers_get_one_warning_and_do_not_stop_the_fit(kind):
    X = pd.DataFrame(
        {
            "dose": NOISE[:, 0],
            "name": [f"Mx. {chr(65 + row % 26)}{chr(97 + row // 26)}" for row in ROWS],
            "invoice": [f"{'C' if row == 7 else ''}{536000 + row}" for row in ROWS],
            "address": [f"10.0.0.{row}" for row in ROWS],
        }
    )
    with pytest.warns(UserWarning, match="'name' .*'invoice' .*'address' .*too rare") as caught:
        selector = kind(n_estimators=20, random_state=0).fit(X, X.dose)
    assert [warning.filename for warning in caught] == [__file__]
    assert_array_equal(selector.get_support(), [True, False, False, False])


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series([f"site_{row % 20}" for row in ROWS]),
        pd.Series([f"{row % 20},5" for row in ROWS], dtype="category"),
        pd.Series(["1", "2", "3"] * 40),
        pd.Series(["+", "-", "None"] * 40),
    ],
)
def test_plain_labels_are_categories_in_silence(labels):
    assert binned(labels.to_frame()) == binned(pd.DataFrame(pd.Categorical(labels.factorize()[0])))


def test_many_numbered_labels_stay_categories_with_a_warning():
    chromosomes = pd.DataFrame({"a": [*map(str, range(1, 20)), "X"] * 6})
    with pytest.warns(UserWarning, match="give the column a category type"):
        assert binned(chromosomes) == binned(chromosomes.astype("category"))


@pytest.mark.parametrize("kind", SELECTORS)
@pytest.mark.parametrize("dtype", [object, "category"])
def test_surrounding_space_never_matters(rng, kind, dtype):
    def pad(labels):
        forms = rng.choice(["{}", "{} ", " {}", "{}\t", "{}\N{NO-BREAK SPACE}"], len(labels))
        return pd.Series(list(map(str.format, forms, labels)), dtype=dtype)

    x, y, groups = (rng.choice(list(letters), 120) for letters in ("abc", "yn", "pqrs"))
    assert_array_equal(
        importances(kind, pd.DataFrame(NOISE).assign(x=pad(x)), pad(y), groups=pad(groups)),
        importances(kind, pd.DataFrame(NOISE).assign(x=x), y, groups=groups),
    )


def test_space_does_not_part_ordered_levels_and_blanks_are_missing():
    ordered = pd.Categorical(["lo", "lo ", "hi"] * 9, ["lo", "lo ", "hi"], ordered=True)
    X = pd.DataFrame({"a": ordered, "b": ["u", " ", "v"] * 9})
    assert binned(X) == binned(pd.DataFrame({"a": [0, 0, 1] * 9, "b": ["u", None, "v"] * 9}))


def test_both_encodings_of_an_accent_are_one_label():
    assert samples(["caf\xe9", "cafe\u0301", "tea"] * 9).target.values.tolist() == [0, 0, 1] * 9


def test_an_estimator_sees_each_class_under_one_name():
    seen = []

    def importance(tree):
        seen.append(tree.classes_.tolist())
        return tree.feature_importances_

    selector = PermutationSelector(
        DecisionTreeClassifier(), importance=importance, n_permutations=1
    )
    selector.fit(NOISE, ["ckd\t", "ckd", "no"] * 40)
    assert seen == [["ckd", "no"]] * 2


def test_labels_that_differ_in_case_are_kept_apart_with_a_warning():
    genotypes = ["AA", "Aa", "aa"] * 40
    with pytest.warns(UserWarning, match="'a' \\('AA', 'Aa', 'aa'\\) of X, labels that differ"):
        assert binned(pd.DataFrame({"a": genotypes}))[0] == [[0, 1, 2] * 40]
    with pytest.warns(UserWarning, match="In y .* differ only in case"):
        assert samples(genotypes).target.n_classes == 3
    with pytest.warns(UserWarning, match="In groups .* differ only in case"):
        assert samples(ROWS, groups=genotypes).groups.max() == 2


@pytest.mark.parametrize("numbers", [WEIGHTS[:120], WEIGHTS, WEIGHTS.astype(int)])
@pytest.mark.parametrize("slip", ["?", "-", "35%", "2,5"])
@pytest.mark.parametrize("task", ["auto", "regression"])
def test_one_slip_in_a_numeric_y_is_named(read, numbers, slip, task):
    with pytest.raises(ValueError, match=f"y .*'[{slip}]+'"):
        samples(read([slip, *numbers[1:]])["a"], task)


def test_slips_among_few_values_of_y_are_named():
    with pytest.raises(ValueError, match=r"missing values, written '\?'"):
        samples(["?"] + ["0", "1"] * 60)
    with pytest.warns(UserWarning, match="such as '2,5', and is read as 4 classes"):
        samples(["2,5"] + ["1", "2", "3"] * 40)
    with pytest.warns(UserWarning, match=r"y holds '\?', which is taken for a label"):
        samples(["?"] + ["yes", "no"] * 60)


@pytest.mark.parametrize(("numbers", "task"), [(WEIGHTS, "auto"), (ROWS % 4, "regression")])
def test_a_y_of_numbers_as_text_is_numbers(numbers, task):
    found = samples([f" {number}" for number in numbers], task)
    assert found.target.task == "regression"
    assert_array_equal(found.target.values, numbers)
    assert_array_equal(found.labels, numbers)


LEVELS = ["low", "mid", "high", "top"]
RANKS = np.digitize(NOISE[:, 0], [-0.7, 0, 0.7])
ORDERED = pd.Categorical.from_codes(RANKS, LEVELS, ordered=True)


@pytest.mark.parametrize("kind", SELECTORS)
@pytest.mark.parametrize(
    "y", [ORDERED, pl.Series(list(ORDERED), dtype=pl.Enum(LEVELS))], ids=["pd", "pl"]
)
def test_an_ordered_y_is_its_ranks(kind, y):
    selector = kind(n_estimators=10, random_state=0).fit(NOISE, y)
    assert selector.task_ == "regression"
    assert_array_equal(selector.feature_importances_, importances(kind, NOISE, RANKS + 2))
    assert samples(y, "classification").labels.tolist() == list(ORDERED)


def test_a_regressor_gets_the_ranks_of_an_ordered_y():
    selector = CVPermutationImportance(DecisionTreeRegressor(), random_state=0)
    expected = selector.fit(NOISE, RANKS).feature_importances_
    assert_array_equal(selector.fit(NOISE, ORDERED).feature_importances_, expected)


@pytest.mark.parametrize(
    ("y", "task", "grades"),
    [
        (RANKS, "auto", RANKS),
        (RANKS + 3.0, "auto", RANKS),
        (RANKS - 2, "auto", RANKS),
        (ORDERED, "auto", RANKS),
        (RANKS, "regression", None),
        (RANKS, "classification", None),
        (RANKS.astype(str), "auto", None),
        (pd.Categorical(RANKS), "auto", None),
        (RANKS + 0.5, "auto", None),
        (RANKS * 2, "auto", None),
        (ROWS % 2, "auto", None),
        (ROWS % 25, "auto", None),
    ],
)
def test_grades_are_set_where_y_may_be_a_score_or_codes(y, task, grades):
    assert_array_equal(samples(y, task).target.grades, grades)
