"""The names by which a link such as `guide.md#deploy` finds a place in a file."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple


class Anchor(NamedTuple):
    line: int
    name: str  # "deploy-1", for the second heading "Deploy".
    title: str
    slug: str  # "deploy", for the same heading. An anchor that is spelled out, such as <a id="old">, has none.


def is_part_of_a_word(character: str) -> bool:
    """A letter, a digit or an accent, of any script."""
    return unicodedata.category(character)[0] in "LNM"


def slug_of(title: str) -> str:
    """GitHub's anchor for a heading. "Roll back (by hand)" gives "roll-back-by-hand"."""
    kept = (character for character in title.lower() if character in " -_" or is_part_of_a_word(character))
    return "".join(kept).replace(" ", "-")


def numbered(slugs: Iterable[str]) -> list[str]:
    """Tells equal headings apart as GitHub does: "use", "use-1", "use-2"."""
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for slug in slugs:
        name = slug
        while name in names:
            repeats[slug] += 1
            name = f"{slug}-{repeats[slug]}"
        names[name] = None
    return list(names)
