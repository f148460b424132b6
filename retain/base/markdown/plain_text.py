"""Writing any text into a link so that it stays text."""

import html
import re
from urllib.parse import quote

# What would end or change a target: the space and the brackets of "my note (old).md", or the & of "a&amp;b.md".
_BREAKS_TARGET = re.compile(r"[\s()<>%#:\\\[\]|`]|&(?=#|\w+;)")
# What would be read as markup in a label: the brackets of "a[0]", "&amp;", or the underscores of "_x_" but not "a_b".
_BREAKS_LABEL = re.compile(r"[\\\[\]|<`*]|\b_|_\b|&(?=#|\w+;)")


def target(path: str) -> str:
    """A path or a fragment. Only what would break the link is escaped, so a search still finds a name in any script."""
    return _BREAKS_TARGET.sub(lambda match: quote(match[0], safe=""), path)


def label(text: str, longest: int) -> str:
    """The words between a link's square brackets: on one line, and cut off after `longest` characters."""
    on_one_line = " ".join(text.split())
    return _BREAKS_LABEL.sub(r"\\\g<0>", on_one_line[:longest])


def attribute(text: str) -> str:
    """The value of an HTML attribute, on one line and safe inside a table's cell."""
    return html.escape(" ".join(text.splitlines())).replace("|", "&#124;")
