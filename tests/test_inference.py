"""P-values, corrections and shuffles against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sklearn_permsel._inference import held_out, permutation
from sklearn_permsel._inference.corrections import adjust
from sklearn_permsel._inference.shuffles import moves_between_groups, warn_if_rigid
from sklearn_permsel._inference.units import Units


def draw_shuffles(y, groups, count, rng):
    units = Units.from_groups(y, groups)
    return units.of_rows(units.draw_permutations(count + 1, rng))[1:]


def test_empirical_pvalues_count_ties_against_the_feature():
    null = np.array([[0.1, 0.2, 0.3], [0.1, 0.2, 0.3], [0.0, 0.0, 0.0]])
    real = np.array([0.1 + 0.2, 0.4, 0.0])  # The first is above 0.3 by rounding alone.
    assert_allclose(permutation.empirical_test(real, null).values, [2 / 4, 1 / 4, 1])


def test_normal_pvalues_fall_back_on_counting_without_spread():
    null = np.array([[1.0, 2.0, 6.0], [2.0, 2.0, 2.0]])
    expected = [stats.norm.sf(7, 3, np.sqrt(7)), 1 / 4]
    assert_allclose(permutation.normal_test(np.array([7.0, 3.0]), null).values, expected)


def test_pooled_pvalues_match_their_definition(rng):
    values = rng.exponential(size=(12, 9)) * rng.uniform(0.01, 3, (12, 1))
    real, null, shares = values[:, 0], values[:, 1:], np.repeat([0.1, 0.5, 0.9], 4)
    expected = []
    for members in np.split(np.arange(12), 3):
        floor = np.median(null[members].std(axis=1, ddof=1))

        def score(value, others, floor=floor):
            return (value - others.mean()) / max(others.std(ddof=1), floor)

        pool = np.array(
            [score(null[j, b], np.delete(null[j], b)) for j in members for b in range(8)]
        )
        expected += [(1 + (pool >= score(real[j], null[j])).sum()) / 33 for j in members]
    assert_allclose(
        permutation.pooled_test(real, null, permutation.strata_of(shares)).values, expected
    )


def test_a_lone_feature_that_beats_every_stratum_is_resolved_by_them_all(rng):
    null, shares = rng.normal(size=(50, 20)), np.append(0.5, np.full(49, 0.01))
    real = np.append(100.0, np.zeros(49))
    assert permutation.pooled_test(real, null, permutation.strata_of(shares)).values[0] == 1 / 1001


def test_max_t_matches_a_plain_step_down(rng):
    values = rng.normal(size=(6, 40)) * rng.uniform(0.2, 3, (6, 1))
    values[:3, 0] += [9, 5, 3]
    deviations = values.std(axis=1, ddof=1)
    scores = (values.T - values.mean(axis=1)).T / np.maximum(deviations, np.median(deviations))[
        :, None
    ]
    left, expected, so_far = list(np.argsort(-scores[:, 0])), np.empty(6), 0
    while left:
        so_far = max(so_far, np.mean(scores[left].max(axis=0) >= scores[left[0], 0]))
        expected[left.pop(0)] = so_far
    assert_allclose(permutation.max_t_pvalues(values[:, 0], values[:, 1:]), expected)


@given(arrays(float, st.integers(1, 12), elements=st.floats(1e-6, 1)), st.floats(0.01, 0.9))
def test_holm_rejects_what_its_stepwise_rule_rejects(pvalues, alpha):
    rejected = np.zeros(len(pvalues), bool)
    for step, feature in enumerate(np.argsort(pvalues)):
        if pvalues[feature] * (len(pvalues) - step) > alpha:
            break
        rejected[feature] = True
    assert_array_equal(adjust(pvalues, np.ones(len(pvalues), bool), "holm") <= alpha, rejected)


@pytest.mark.parametrize(
    ("correction", "expected"), [(None, 0.01), ("fdr_bh", 0.02), ("fdr_by", 0.03), ("holm", 0.02)]
)
def test_untested_features_do_not_count_in_a_correction(correction, expected):
    adjusted = adjust(np.array([0.01, 1, 0.5]), np.array([True, False, True]), correction)
    assert_allclose(adjusted[:2], [expected, 1])


def test_janitza_mirrors_the_negative_importances():
    importances = np.array([-2.0, -1.0, 0.0, 1.5, 3.0])  # The null is -2, -1, 0, 1, 2.
    assert_allclose(held_out.janitza_test(importances).values, np.array([6, 5, 4, 2, 1]) / 6)


def test_paired_is_a_t_test_on_group_means_with_a_wider_error(rng):
    rises, groups = rng.normal(0.5, size=(2, 3, 12)), np.array([0] * 5 + [1] * 3 + [2, 2, 3, 4])
    rows = np.arange(12)
    totals = held_out.RiseTotals(3, [(rows, rows)] * 2, groups, np.ones(12))
    for fold in range(2):
        totals.add(held_out.Rises(fold, *np.indices((3, 12)).reshape(2, -1), rises[fold].ravel()))
    summary = totals.summarise()
    means = np.column_stack([rises.mean(axis=0)[:, groups == g].mean(axis=1) for g in range(5)])
    expected = stats.t.sf(stats.ttest_1samp(means, 0, axis=1).statistic / np.sqrt(2), df=4)
    found = held_out.paired_test(held_out.t_scores(summary), summary.n_units)
    assert_allclose(found.values, expected, rtol=1e-5)
    assert_allclose(summary.fold_importances, rises.mean(axis=2).T)


@given(arrays(int, st.integers(2, 20), elements=st.integers(0, 4)))
def test_shuffles_respect_groups(labels):
    rng, groups = np.random.default_rng(0), np.unique(labels, return_inverse=True)[1]
    for sources in draw_shuffles(groups * 10, groups, 5, rng):
        pairs = set(zip(groups, groups[sources], strict=True))
        assert len(pairs) == len(set(groups[sources])) == len(set(groups))
    if len(set(groups)) < len(groups):
        for sources in draw_shuffles(np.arange(len(groups)), groups, 5, rng):
            assert_array_equal(groups[sources], groups)
            assert_array_equal(np.sort(sources), np.arange(len(groups)))


@pytest.mark.parametrize("groups", [None, np.arange(3), np.zeros(3, int)])
def test_all_arrangements_are_equally_likely(rng, groups):
    _, counts = np.unique(
        draw_shuffles(np.arange(3), groups, 6000, rng), axis=0, return_counts=True
    )
    assert len(counts) == 6
    assert stats.chisquare(counts).pvalue > 1e-4


def test_groups_that_pin_the_labels_are_warned_of():
    groups, y = np.repeat(np.arange(20), 5), np.repeat(np.arange(20) % 2, 5)
    warn_if_rigid(y, groups, 100)
    with pytest.warns(UserWarning, match="few labels can move"):
        warn_if_rigid(y[:20], groups[:20], 100)
    y[:20] = np.arange(20) % 2
    with pytest.warns(UserWarning, match="few labels can move"):
        warn_if_rigid(y, groups, 100)


def flipped(y, rows):
    return y ^ np.isin(np.arange(len(y)), rows)


ROWS = np.arange(240)


@pytest.mark.parametrize(
    ("y", "groups", "expected"),
    [
        pytest.param(ROWS // 6 % 2, None, False, id="no groups"),
        pytest.param(ROWS // 6 % 2, ROWS // 6, True, id="subjects"),
        pytest.param(flipped(ROWS // 6 % 2, [0]), ROWS // 6, True, id="one slip"),
        pytest.param(flipped(ROWS // 6 % 2, ROWS[::25]), ROWS // 6, True, id="ten slips"),
        pytest.param(flipped(ROWS < 12, [99]), ROWS // 6, True, id="two cases, one slip"),
        pytest.param(ROWS // 6 + (ROWS == 3) / 2, ROWS // 6, True, id="numbers, one slip"),
        pytest.param(ROWS % 2, ROWS // 2, False, id="matched pairs"),
        pytest.param(ROWS % 40 == 0, ROWS // 6, False, id="rare events"),
        pytest.param(flipped(ROWS // 60 % 2, ROWS[::30]), ROWS // 60, False, id="lopsided batches"),
        pytest.param(flipped(ROWS // 24 % 2, ROWS[:12]), ROWS // 24, False, id="one mixed batch"),
    ],
)
def test_y_moves_between_groups_that_it_belongs_to(y, groups, expected):
    assert moves_between_groups(y, groups) is expected


def test_groups_of_one_size_swap_their_rows_in_order(rng):
    groups = ROWS % 40
    for sources in draw_shuffles(flipped(groups % 2, [0]), groups, 5, rng):
        assert_array_equal(np.sort(sources), ROWS)
        assert_array_equal(sources // 40, ROWS // 40)
        assert_array_equal(groups[sources], groups[sources[:40]][groups])
