"""Judging an error rate by a bound that comes from the nominal rate alone."""

import numpy as np
from scipy import stats

FALSE_ALARM = 1e-3


def selections(selector, make_data, n_sets):
    """Fit many data sets; return the masks, and the level."""
    masks = []
    for seed in range(n_sets):
        X, y, *fit_params = make_data(np.random.default_rng(seed))
        masks.append(
            selector.set_params(random_state=seed).fit(X, y, **dict(*fit_params)).get_support()
        )
    return np.array(masks), selector.alpha_


def false_shares(masks, n_true):
    """Return each selection's false discovery proportion, if the first features are true."""
    return masks[:, n_true:].sum(axis=1) / np.maximum(1, masks.sum(axis=1))


def assert_rate(errors, level, exact=False):
    """Require independent errors between 0 and 1 to have a mean of at most `level`.

    Coin tosses vary the most, so their bound serves for all.
    """
    errors = np.ravel(errors)
    bound = stats.binom.isf(FALSE_ALARM, len(errors), level)
    catches_double = stats.binom.sf(bound, len(errors), 2 * level)
    assert catches_double > 0.9, f"{len(errors)} trials are too few to catch twice the rate"
    assert errors.sum() <= bound, f"{errors.mean():.4f} at a nominal {level:.4f}"
    assert not exact or errors.sum() >= stats.binom.ppf(FALSE_ALARM, len(errors), level)
