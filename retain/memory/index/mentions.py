"""A quick test of whether a text may point to some notes, so that few texts need be parsed for their pointers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

from retain.memory.notes.resolve import Names, loose
from retain.memory.notes.store import Note

# The star of "feedback_*" or "*_old.md", but not those of "**bold**" or the bullet "* ".
_WILDCARD_STAR = re.compile(r"\*(?<!\*\*)(?!\*)(?:(?<=\S\*)|\S)")
# "mixer" and "bus2" in "mixer-bus2".
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_ANY_TEXT = ""  # Stands for a word that every text has.
_FEW_NAMES = 50  # To look for this many names in a text is still quicker than to parse it.


class Sieve:
    """It lets through every text that points to one of the notes, and some that do not."""

    def __init__(self, notes: Iterable[Note]) -> None:
        # Every pointer but a wildcard spells out the note's stem, or the `name` in its front matter.
        names = set()
        for note in notes:
            names.add(loose(Names.bare_stem(note.name)))
            if alias := note.fields.get("name"):
                names.add(loose(alias))
        self._by_word = _by_rarest_word(names) if len(names) > _FEW_NAMES else {_ANY_TEXT: list(names)}

    def lets_through(self, text: str) -> bool:
        if _WILDCARD_STAR.search(text):
            return True
        if "%" in text:
            text = f"{text}\n{unquote(text)}"
        text = loose(f"{text}\n")
        words = {_ANY_TEXT}
        if self._by_word.keys() != words:
            words.update(_ASCII_WORD.findall(text))
        for word in words:
            names = self._by_word.get(word)
            if names and (len(names) > _FEW_NAMES or any(name in text for name in names)):
                return True
        return False


def _by_rarest_word(names: set[str]) -> dict[str, list[str]]:
    """Each name under the word that it shares with the fewest others. Only a text with that word can hold the name."""
    words_of = {name: _ASCII_WORD.findall(name) for name in names}
    counts = Counter(word for words in words_of.values() for word in words)
    by_word = defaultdict(list)
    for name, words in words_of.items():
        by_word[min(words, key=counts.__getitem__, default=_ANY_TEXT)].append(name)
    return dict(by_word)
