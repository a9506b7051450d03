"""What to do about rows that were resampled before the selector, and would fake significance."""

import numpy as np

from .._inference.shuffles import is_constant_within
from .._warnings import warn
from .copies import find_originals
from .interpolation import find_interpolated_class
from .samples import Samples
from .tables import Table

_REMEDY = "Resample after the selector, not before it. To balance classes here, pass case_weight."


def undo_resampling(X: Table, samples: Samples) -> Samples:
    """Drop rows that are copies, and refuse rows that are interpolated."""
    samples = _without_copies(X, samples)
    row = find_interpolated_class(X, samples.kept_rows, samples.target.values)
    if row is not None:
        raise ValueError(
            f"Many rows of class {samples.labels[row]!s} lie exactly between two others, as after "
            f"SMOTE or ADASYN. Such rows make noise look significant. {_REMEDY}"
        )
    return samples


def _without_copies(X: Table, samples: Samples) -> Samples:
    # Making a group of each row and its copies would not do: only one class has large groups,
    # and shuffles would hand them to the other.
    originals = find_originals(X, samples.kept_rows, samples.target)
    if originals is None:
        return samples
    distinct, groups = np.unique(originals), samples.groups
    are_declared = (
        groups is not None
        and (groups == groups[originals]).all()
        and is_constant_within(samples.target.values, groups)
    )
    if not are_declared:
        warn(
            f"{len(originals) - len(distinct):,} of the {len(originals):,} rows are copies of "
            "others in X and y, too many for chance. Copies make noise look significant, so each "
            f"row is counted once. {_REMEDY}"
        )
    return samples.take(distinct)
