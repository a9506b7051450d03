import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from sklearn_permsel._input.binning import bin_block

CELLS = st.sampled_from([np.nan, 0.0, -0.0, 1.0]) | st.floats(allow_infinity=False)


@given(arrays(float, st.tuples(st.integers(1, 4), st.integers(2, 30)), elements=CELLS))
def test_each_distinct_value_has_its_own_bin(values):
    block = bin_block(values.copy())
    bin_values = np.split(block.bin_values, np.cumsum(block.n_bins)[:-1].astype(int))
    for line, bins, own_values, has_missing in zip(
        values, block.bins, bin_values, block.has_missing, strict=True
    ):
        present = ~np.isnan(line)
        assert_array_equal(bins == 255, ~present)
        assert has_missing == (not present.all())
        assert (np.diff(own_values / 2) >= 0).all()
        assert len(own_values) == len(np.unique(line[present]))
        assert any(
            np.array_equal(own_values[bins[present]], sign * line[present]) for sign in (1, -1)
        )


@pytest.mark.parametrize(("n_values", "n_bins"), [(255, 255), (256, 255), (5100, 255)])
def test_many_values_fall_into_even_quantile_bins(rng, n_values, n_bins):
    values = np.append(rng.normal(size=n_values), [np.nan] * 50)
    bins = bin_block(values[None].copy()).bins[0, :n_values]
    assert len(np.unique(bins)) == n_bins
    assert np.ptp(np.bincount(bins)) <= 1
    assert (np.diff(bins[np.argsort(values[:n_values])].astype(int)) >= 0).all()


@pytest.mark.parametrize("common", [-9.0, 0.0, 9.0])
def test_a_very_common_value_does_not_swallow_its_neighbours(rng, common):
    values = np.append(rng.normal(size=300), np.full(200_000, common))
    bins = bin_block(values[None].copy()).bins[0]
    assert bins[-1] not in bins[:300]
