"""Reading a note's `review_due`, however its date is spelled."""

import re
from contextlib import suppress
from datetime import date, datetime

NEVER = ("", "never", "none", "null", "~", "n/a")

# What is no part of the day: the "st" of "31st", the time of "2026-01-31T09:00", or a remark such as " # ask Bo".
_NOT_THE_DAY = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b|[T ]\d\d?:\d\d.*|\s[#(].*")
# What stands between the parts of "2026-01-31", "Jan 31, 2026" or "2026年1月31日".
_SEPARATOR = re.compile(r"[\s,./年月日\"'-]+")

_YEAR_FIRST = ("%Y %m %d", "%Y%m%d")
_DAY_OR_NAME_FIRST = ("%d %m %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_MONTH_FIRST = "%m %d %Y"
_MONTH_ALONE = "%Y %m"


def days_meant(text: str) -> set[date]:
    """Each day that a date may mean. "01/02/2026" may mean two, and "soon" means none."""
    text = _NOT_THE_DAY.sub("", text.strip("\"' "))
    parts = _SEPARATOR.sub(" ", text).strip()
    if days := _read(parts, _YEAR_FIRST):
        return days
    spellings = [*_DAY_OR_NAME_FIRST, _MONTH_ALONE]
    if "." not in text:  # Those who write dots always put the day first.
        spellings.append(_MONTH_FIRST)
    return _read(parts, tuple(spellings))


def _read(parts: str, spellings: tuple[str, ...]) -> set[date]:
    days = set()
    for spelling in spellings:
        with suppress(ValueError):
            days.add(datetime.strptime(parts, spelling).date())  # noqa: DTZ007
    return days
