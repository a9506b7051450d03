"""How files spell numbers and missing values."""

import datetime

# In lower case. Among numbers or dates, each of these is a missing value.
_NEVER_LABELS = {"", "?", "??", ".", "..", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "\\n"}
_NEVER_LABELS |= {"#n/a", "#na", "#null!", "#div/0!", "#value!", "#num!", "#ref!"}
_ALSO_LABELS = {"-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "none", "missing", "unknown"}


def is_missing_marker(label: object, among_labels: bool = False) -> bool:
    """Tell whether a label stands for a missing value. Among labels, "None" and "-" do not."""
    if not isinstance(label, str):
        return False
    text = label.strip().lower()
    return text in _NEVER_LABELS or (not among_labels and text in _ALSO_LABELS)


def parse_number(text: str) -> float | None:
    """Read a number that can be read in one way only, or return None."""
    try:
        # float() would take the label "1_2" for twelve.
        return None if "_" in text else float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def parse_date(text: str) -> datetime.datetime | None:
    """Read an ISO date, or return None."""
    try:
        return None if "_" in text else datetime.datetime.fromisoformat(text)
    except ValueError:
        return None
