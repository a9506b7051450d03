"""The figure: each top feature against what it was compared with."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._report import import_extra

_MAX_NAME_LENGTH = 36
_SELECTED, _OTHER, _BACKDROP = "#D55E00", "#333333", "#9DB4C8"


class Marks(NamedTuple):
    """What to draw on each feature's line."""

    values: NDArray[np.float64]
    backdrop: NDArray[np.float64]  # (features, marks): what the values were compared with.
    backdrop_label: str
    axis_label: str = "Importance"
    notes: list[str] | None = None  # Written beside the features.
    linear_up_to: float | None = None  # Beyond this, the axis is logarithmic.


def plot_features(
    names: list[Any],
    is_selected: NDArray[np.bool_],
    marks: Marks,
    title: str,
    ax: Any,
) -> Any:
    """Draw the features from the top down; return the Axes."""
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot")
        _, ax = pyplot.subplots(
            figsize=(8.5 if marks.notes else 7.5, 1.9 + 0.26 * len(names)), layout="constrained"
        )
    places = np.arange(len(names))
    ax.axvline(0, color="0.85", linewidth=0.8, zorder=0)
    heights = np.repeat(places, marks.backdrop.shape[1])
    ax.scatter(
        marks.backdrop.ravel(), heights, marker="|", color=_BACKDROP, label=marks.backdrop_label
    )
    for shown, label, edge, face in (
        (is_selected, "selected", _SELECTED, _SELECTED),
        (~is_selected, "not selected", _OTHER, "white"),
    ):
        if shown.any():
            ax.scatter(
                marks.values[shown], places[shown], edgecolor=edge, facecolor=face, label=label
            )

    # Without parse_math=False, a name with two dollar signs would be typeset as a formula.
    ax.set_yticks(places, [_shorten(name) for name in names], parse_math=False, usetex=False)
    ax.set_ylim(len(names) - 0.4, -0.6)
    if marks.notes:
        beside = ax.secondary_yaxis("right")
        beside.set_yticks(places, marks.notes, fontsize="small")
        beside.tick_params(length=0)
    if marks.linear_up_to and marks.values.max() > 2 * marks.linear_up_to:
        ax.set_xscale("symlog", linthresh=marks.linear_up_to, subs=range(2, 10))
        ax.xaxis.set_major_formatter("{x:g}")
    ax.set_xlabel(marks.axis_label)
    ax.set_title(title, fontsize="medium", loc="left", pad=24)
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=3,
        frameon=False,
        fontsize="small",
        borderaxespad=0.1,
    )
    return ax


def _shorten(name: Any) -> str:
    """Keep both ends of a long name, since either may be what tells it from others."""
    text = " ".join(str(name).split())
    half = _MAX_NAME_LENGTH // 2
    return text if len(text) <= _MAX_NAME_LENGTH else f"{text[:half]}…{text[1 - half :]}"
