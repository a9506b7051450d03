"""The four selectors, made quick."""

from sklearn_permsel import (
    CVPermutationImportance,
    ForwardPermutationSelector,
    IterativePermutationSelector,
    PermutationSelector,
)

SINGLE_TESTS = [PermutationSelector, CVPermutationImportance]
SEARCHES = [IterativePermutationSelector, ForwardPermutationSelector]
ALL = [*SINGLE_TESTS, *SEARCHES]


def quick(kind, **parameters):
    """Make a seeded selector with few trees."""
    few_trees = {} if kind is ForwardPermutationSelector else {"n_estimators": 30}
    return kind(**{"random_state": 0} | few_trees | parameters)


def for_rates(kind, **parameters):
    """Make a selector at a level of 20%, where 100 data sets can catch twice the rate."""
    few_shuffles = {"n_permutations": 19} if hasattr(kind(), "n_permutations") else {}
    few_trees = {} if kind is ForwardPermutationSelector else {"n_estimators": 15}
    return kind(alpha=0.2, **few_shuffles | few_trees | parameters)
