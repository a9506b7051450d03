"""What to make of text: categories, or numbers and dates that a reader left unparsed."""

import re

import numpy as np

from .cells import Column, read_array
from .levels import levels_repeat, replace_levels
from .spellings import is_missing_marker, parse_date, parse_number

# So few levels lose little as categories, whatever they stand for.
FEW_LEVELS = 10

# Such as "1,5", "1 200", "$3.50", "12%" and "01/02/2024 10:30".
_LOOKS_NUMERIC = re.compile(
    r"[-+\N{MINUS SIGN}(<>$€£\s]*\d+([\s.,']\d{3})*([.,]\d+)?(e[-+]?\d+)?[%)$€£\s]*"
    r"|(\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}|\d{4}[-/.]\d{1,2}[-/.]\d{1,2})([ T][\d:.]+( ?[AP]M)?)?",
    re.IGNORECASE,
)
_LOOKS_LIKE_A_CODE = re.compile(r"[A-Z]+\d[\d.]*", re.IGNORECASE)  # Such as "C536379" and "V57.1".
# However a measurement is spelled, a number starts one of its words. Not so in "P01" or "site_2".
_HOLDS_A_NUMBER = re.compile(r"\b\d")
_MOSTLY = 0.9


def parse_text(column: Column) -> Column:
    """Read text as numbers or ISO dates if it all is, apart from markers of missing values."""
    texts = _texts(column)
    for parse in (parse_number, parse_date) if texts else ():
        if all(parse(text) is not None for text in texts):
            cells = [
                None if is_missing_marker(text) else parse(text) for text in column.levels or []
            ]
            numbers = read_array(np.array(cells, dtype=object), "").values
            return Column(replace_levels(column, numbers))
    return column


def are_codes(column: Column) -> bool:
    """Tell whether text is whole numbers that repeat, and nothing else.

    A reader would have made numbers of these, so they were probably kept as text on purpose.
    """
    levels = column.levels or []
    return all(isinstance(level, str) and level.isdigit() for level in levels) and levels_repeat(
        column
    )


def check_not_nearly_numbers(column: Column, name: str, remedy: str) -> None:
    """Refuse text that is nearly all numbers or dates, but that only guessing could read."""
    texts = _texts(column)
    if len(texts) <= FEW_LEVELS or any(map(_LOOKS_LIKE_A_CODE.fullmatch, texts)):
        return
    if all(text.isalnum() for text in texts) and levels_repeat(column):  # Chromosomes 1 to X.
        return
    n_numeric = sum(bool(_LOOKS_NUMERIC.fullmatch(text) or parse_date(text)) for text in texts)
    if n_numeric >= _MOSTLY * len(texts) and (stray := stray_text(column)) is not None:
        raise ValueError(
            f"{name} looks like numbers or dates, but holds the text {stray!r}. "
            f"Convert it to numbers or dates or, if these are labels, {remedy}."
        )


def stray_text(column: Column) -> str | None:
    """Return the first text that keeps a column from being read as numbers or dates."""
    texts = _texts(column)
    unread = [
        [text for text in texts if parse(text) is None] for parse in (parse_number, parse_date)
    ]
    fewest = min(unread, key=len)
    return fewest[0] if fewest else None


def may_be_measurements(column: Column, few_levels: int = FEW_LEVELS) -> bool:
    """Tell whether text has more than a few levels, most of which hold a number."""
    texts = _texts(column)
    n_numeric = sum(bool(_HOLDS_A_NUMBER.search(text)) for text in texts)
    return len(texts) > few_levels and n_numeric > len(texts) / 2


def _texts(column: Column) -> list[str]:
    """List the levels that are not markers of missing values; none, unless all are text."""
    levels = column.levels or []
    is_text = all(isinstance(level, str) for level in levels)
    return [level for level in levels if not is_missing_marker(level)] if is_text else []
