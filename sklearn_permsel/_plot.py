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
    errors: NDArray[np.float64] | None = None
    linear_up_to: float | None = None  # Beyond this, the axis is logarithmic.


class Lines(NamedTuple):
    """The features to show, from the top down."""

    names: list[Any]
    is_selected: NDArray[np.bool_]
    is_significant: NDArray[np.bool_]
    effects: NDArray[np.float64]
    effect_on: NDArray[np.object_]  # What rises or falls with each: y, a class or the hazard.


def plot_features(lines: Lines, marks: Marks, title: str, ax: Any) -> Any:
    """Draw one line a feature; return the Axes."""
    names, is_selected, is_significant, *_ = lines
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot")
        size = 9.5, 1.9 + 0.26 * len(names)
        _, ax = pyplot.subplots(figsize=size, layout="constrained")
    places = np.arange(len(names))
    ax.axvline(0, color="0.85", linewidth=0.8, zorder=0)
    heights = np.repeat(places, marks.backdrop.shape[1])
    ax.scatter(
        marks.backdrop.ravel(), heights, marker="|", color=_BACKDROP, label=marks.backdrop_label
    )
    if marks.errors is not None:
        ax.errorbar(marks.values, places, xerr=marks.errors, fmt="none", color="0.6", zorder=0)
    for shown, label, edge, face in (
        (is_selected, "selected", _SELECTED, _SELECTED),
        (~is_selected & is_significant, "significant, but cut", _SELECTED, "white"),
        (~is_selected & ~is_significant, "not significant", _OTHER, "white"),
    ):
        if shown.any():
            ax.scatter(
                marks.values[shown], places[shown], edgecolor=edge, facecolor=face, label=label
            )

    # Without parse_math=False, a name with two dollar signs would be typeset as a formula.
    ax.set_yticks(places, [_shorten(name) for name in names], parse_math=False, usetex=False)
    ax.set_ylim(len(names) - 0.4, -0.6)
    _write_notes(lines, marks.notes or [""] * len(names), ax)
    if marks.linear_up_to and marks.values.max() > 2 * marks.linear_up_to:
        ax.set_xscale("symlog", linthresh=marks.linear_up_to, subs=range(2, 10))
        ax.xaxis.set_major_formatter("{x:g}")
    ax.set_xlabel(marks.axis_label)
    ax.set_title(title, fontsize="medium", loc="left", pad=24)
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=4,
        frameon=False,
        fontsize="small",
        borderaxespad=0.1,
    )
    return ax


def _write_notes(lines: Lines, notes: list[str], ax: Any) -> None:
    """Say beside each line what rises or falls with the feature, and add the selector's note."""
    arrows = np.select([lines.effects > 0, lines.effects < 0], ["↑", "↓"], "")
    texts = [
        "; ".join(filter(None, [f"{arrow} {_name_response(response)}" if arrow else "", note]))
        for arrow, response, note in zip(arrows, lines.effect_on, notes, strict=True)
    ]
    beside = ax.secondary_yaxis("right")
    beside.set_yticks(range(len(texts)), texts, fontsize="small", parse_math=False, usetex=False)
    beside.tick_params(length=0)
    if any(arrows):
        key = {"xycoords": "axes fraction", "textcoords": "offset points", "fontsize": "small"}
        ax.annotate("As the feature rises:", (1, 1), (4, 6), **key)


def _name_response(response: Any) -> str:
    """A class or a column of y may be a bare number, which would read as the effect's size."""
    return _shorten(response if isinstance(response, str) else f"y: {response}")


def _shorten(name: Any) -> str:
    """Keep both ends of a long name, since either may be what tells it from others."""
    text = " ".join(str(name).split())
    half = _MAX_NAME_LENGTH // 2
    return text if len(text) <= _MAX_NAME_LENGTH else f"{text[:half]}…{text[1 - half :]}"
