"""Checking parameters, and turning fractions into counts."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

_MTRY_RULES = {"sqrt": math.sqrt, "log2": math.log2}


def check_option(value: Any, name: str, options: Collection[Any]) -> None:
    """Require one of a few values."""
    if not isinstance(value, str | None) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def refuse_unknown_arguments(names: Collection[str]) -> None:
    """Raise the TypeError that Python would, but tell where weights go."""
    if "sample_weight" in names:
        raise TypeError(
            "fit takes no sample_weight, which means repeating rows and would fake significance. "
            "Pass case_weight, the relative chance that a tree draws each row."
        )
    if names:
        raise TypeError(f"fit got an unexpected keyword argument {next(iter(names))!r}.")


def check_count(value: Any, name: str, minimum: int) -> int:
    """Require a whole number. Unlike `check_scalar`, a wrong type is a ValueError too."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}; got {value!r}.")
    return int(value)


def check_alpha(alpha: Any) -> float:
    """Require a significance level."""
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 1:
        hint = " For Pomona's p.t=0, use PermutationSelector(alpha=None)." * (alpha == 0)
        raise ValueError(f"alpha must be a number between 0 and 1; got {alpha!r}.{hint}")
    return float(alpha)


def count_or_fraction(value: Any, name: str, total: int) -> int:
    """Read an int as a count, and a float as a fraction of `total`: floored, at least 1."""
    if isinstance(value, Integral):
        return check_count(value, name, 1)
    if not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise ValueError(f"{name} must be a count (int) or a fraction in (0, 1]; got {value!r}.")
    # 0.29 * 100 is 28.999999999999996.
    return max(1, math.floor(float(value) * total + 1e-9))


def resolve_mtry(mtry: Any, n_features: int) -> int:
    """Return the number of candidates at each node."""
    if isinstance(mtry, str):
        check_option(mtry, "mtry, as a string,", _MTRY_RULES)
        return max(1, math.floor(_MTRY_RULES[mtry](n_features)))
    count = count_or_fraction(mtry, "mtry", n_features)
    if count > n_features:
        raise ValueError(f"mtry={count} is more than the {n_features} feature(s) of X.")
    return count


def resolve_seed(random_state: Any) -> int | None:
    """Return an int, or None for a fresh seed. Either can be part of a cache's key."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8))
    return None if random_state is None else check_count(random_state, "random_state", 0)


def make_generator(seed: int | None) -> np.random.Generator:
    """Start the stream of one fit. None draws on NumPy's global state, as scikit-learn does."""
    return np.random.default_rng(int.from_bytes(np.random.bytes(8)) if seed is None else seed)  # noqa: NPY002
