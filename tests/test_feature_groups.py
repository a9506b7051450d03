"""Groups of features as hypotheses."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rates import assert_rate, selections
from selectors_under_test import ALL, SEARCHES, SINGLE_TESTS, for_rates, quick
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sklearn_permsel import CVPermutationImportance, PermutationSelector

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(150, 8)), columns=list("abcdefgh"))
Y = 2 * X.a + X.h + RNG.normal(size=150)
PATHWAYS = {"first": ["a", "b", "c"], "second": ["c", "d", 4], "third": "f"}


@pytest.mark.parametrize("kind", ALL)
def test_groups_are_tested_reported_and_kept_whole(kind):
    selector = quick(
        kind, feature_groups=PATHWAYS, min_features_to_select=2, max_features_to_select=2
    ).fit(X, Y)
    summary = selector.summary()
    assert list(summary.index[:2]) == ["first", "h"]
    assert summary.n_features.to_dict() == {"first": 3, "second": 3, "third": 1, "g": 1, "h": 1}
    assert list(selector.get_feature_names_out()) == ["a", "b", "c", "h"]
    owners = ["first"] * 3 + ["second"] * 2 + ["third", "g", "h"]
    assert_array_equal(selector.pvalues_, summary.pvalue[owners])
    assert_array_equal(selector.feature_importances_, summary.importance[owners])
    assert summary.effect["first"] > 0.7
    assert selector.plot().get_title("left").startswith("2 of 5 groups")
    plt.close("all")


@pytest.mark.parametrize("kind", SINGLE_TESTS)
def test_a_group_adds_up_its_features(kind):
    single = quick(kind).fit(X, Y).feature_importances_
    summary = quick(kind, feature_groups=PATHWAYS).fit(X, Y).summary()
    assert_allclose(summary.importance[["first", "second"]], [single[:3].sum(), single[2:5].sum()])


def test_labels_are_a_mapping_by_position_or_by_name():
    labels = ["p", "p", None, "q", np.nan, "q", "p", "r"]
    mapping = {"p": ["a", "b", "g"], "q": ["d", "f"], "r": ["h"]}
    expected = quick(PermutationSelector, feature_groups=mapping).fit(X, Y).summary()
    for given in (labels, pd.Series(labels, list(X)).iloc[::-1]):
        found = quick(PermutationSelector, feature_groups=given).fit(X, Y).summary()
        pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize("kind", ALL)
def test_null_groups_of_any_size_are_picked_at_the_nominal_rate(kind):
    labels = np.repeat([0, 1, 2], [1, 5, 40])

    def noise(rng):
        return rng.normal(size=(40, 46)) + rng.normal(size=(40, 3))[:, labels], rng.normal(size=40)

    masks, level = selections(for_rates(kind, feature_groups=labels), noise, 100)
    for picks in [masks.any(axis=1)] if kind in SEARCHES else masks[:, [0, 1, 6]].T:
        assert_rate(picks, level)


@pytest.mark.parametrize("kind", [PermutationSelector, *SEARCHES])
def test_a_group_of_features_too_weak_alone_is_found(rng, kind):
    values = rng.normal(size=(300, 300))
    y = 0.2 * values[:, :30].sum(axis=1) + 1.2 * rng.normal(size=300)
    selector = quick(kind, feature_groups=np.arange(300) // 30).fit(values, y)
    assert selector.support_[:30].all() and selector.ranking_[0] == 1


@pytest.mark.parametrize("kind", ALL)
def test_a_one_hot_block_stays_whole(rng, kind):
    table = X.assign(ward=rng.choice(list("pqrst"), 150))
    encode = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["ward"]),
        remainder="passthrough",
        verbose_feature_names_out=False,
    )
    block = [f"ward_{level}" for level in "pqrst"]
    selector = quick(kind, feature_groups={"ward": block}, max_features_to_select=1)
    pipeline = make_pipeline(encode, selector).set_output(transform="pandas")
    assert (
        list(pipeline.fit_transform(table, 4 * (table.ward == "q") + rng.normal(size=150))) == block
    )


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"p": ["a", "TP53"], "q": ["BRCA1", 99]}, r"lacks: \['TP53', 'BRCA1', 99\]"),
        (pd.Series("p", list("Hgfedcba")), r"lacks: \['H'\]"),
        ({"p": []}, "without columns"),
        ({"h": ["a", "b"]}, "Rename"),
        (["p", "q"], "2 labels, but X has 8"),
        ([["a"]] * 8, "name: columns"),
        ("abcdefgh", "must map"),
    ],
)
def test_bad_groups_are_named(groups, message):
    with pytest.raises(ValueError, match=message):
        PermutationSelector(feature_groups=groups).fit(X, Y)


def test_janitzas_test_is_refused():
    with pytest.raises(ValueError, match="test='paired'"):
        CVPermutationImportance(feature_groups=PATHWAYS, test="janitza").fit(X, Y)
