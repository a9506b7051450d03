"""Warnings about columns that can be read, but perhaps not as the user meant."""

from collections.abc import Iterable
from enum import Enum
from typing import Any, NamedTuple

from .._warnings import warn

_MAX_SHOWN = 10


class Reason(Enum):
    """What is doubtful about a column. The value completes a sentence that names it."""

    LOST = (
        "most values are too rare to learn from as categories, so they count as one, and the "
        "column can hardly be selected. Drop names and identifiers. Convert measurements and "
        "dates to numbers or dates, and merge labels into fewer."
    )
    MEASUREMENTS = (
        "text that holds numbers is read as categories without an order. Convert measurements "
        "and dates to numbers or dates. If these are labels, give the column a category type."
    )
    CASE = (
        "labels that differ only in case are kept apart. "
        "If they mean the same, spell them in one way."
    )


class Doubt(NamedTuple):
    """One doubtful column of X."""

    reason: Reason
    label: Any
    examples: list[Any]


def warn_of_doubts(doubts: Iterable[Doubt]) -> None:
    """Warn once for each reason, however many columns it applies to."""
    by_reason: dict[Reason, list[str]] = {}
    for reason, label, examples in doubts:
        shown = ", ".join(map(repr, examples))
        by_reason.setdefault(reason, []).append(f"{label!r} ({shown})")
    for reason, columns in by_reason.items():
        more = f" and {len(columns) - _MAX_SHOWN:,} more" if len(columns) > _MAX_SHOWN else ""
        noun = "columns" if len(columns) > 1 else "column"
        warn(f"In {noun} {', '.join(columns[:_MAX_SHOWN])}{more} of X, {reason.value}")
