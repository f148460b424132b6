"""Taking markup out of a text, for places where an escape would cost room or be read by an agent as it stands."""

import re

# The "](a.md)" of "[label](a.md)".
_LINK_TARGET = re.compile(r"\]\([^()]*\)")
# What starts or ends a link, a table's cell or a comment; control characters; and bytes that are not UTF-8.
_MARKS = re.compile(r"[\[\]|\\]|<!--|-->|[\x00-\x1f\udc80-\udcff]")


def to_words(text: str) -> str:
    """A text on one line, with no link, comment or cell in it. "See [this](a.md) | that" gives "See this that"."""
    without_targets = _LINK_TARGET.sub(" ", text)
    return " ".join(_MARKS.sub(" ", without_targets).split())


def links(text: str) -> str:
    """A text with each link reduced to its label. "See [this](a.md) and [[that]]" gives "See this and that"."""
    return _LINK_TARGET.sub("", text).replace("[", "").replace("]", "")


def unpaired_backticks(text: str) -> str:
    """A text with an odd number of backticks loses them all, since one would open a code span that runs on."""
    return text.replace("`", "") if text.count("`") % 2 else text
