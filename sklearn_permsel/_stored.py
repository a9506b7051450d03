"""Opening selectors that earlier releases pickled."""

from typing import Any

import numpy as np

from ._inference.hypotheses import Hypotheses


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    """Return a pickled selector's attributes as this release keeps them."""
    if "row_order" not in state:
        state = _add_study_designs(state)
    if "estimator" in state:  # Up to 0.3.0, each tree drew an ordinary bootstrap sample.
        state = {"max_samples": None, "bootstrap": True, **state}
    return state


def _add_study_designs(state: dict[str, Any]) -> dict[str, Any]:
    """Bring a selector of release 0.1.0 or 0.2.0 up to 0.3.0."""
    state = {"adjust_for": None, "feature_groups": None, "row_order": "none", **state}
    if "_evidence" not in state:
        return state
    evidence, count = state["_evidence"], state["n_features_in_"]
    backdrop = state.get("null_importances_", state.get("fold_importances_"))
    if backdrop is None:  # The iterative selector's scores were standardised importances.
        centred = state.pop("_null_sample") - evidence.details["null_mean"][:, None]
        deviations = evidence.details["null_sd"][:, None]
        backdrop = np.divide(centred, deviations, out=np.zeros_like(centred), where=deviations > 0)
    return state | {
        "row_order_": "none",
        "_evidence": evidence._replace(backdrop=backdrop),
        "_hypotheses": Hypotheses.singles(count),
        "_adjusted_for": np.empty(0, np.intp),
    }
