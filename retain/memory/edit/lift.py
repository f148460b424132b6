"""Writing text into a note, so that the index need not hold it."""

from collections import defaultdict
from collections.abc import Iterable

from retain.memory.edit.line_editor import HEADING, LineEditor
from retain.memory.index import index_only_facts
from retain.memory.index.parsed import Index
from retain.memory.notes.store import Edits, encode

LIFTED = "from-the-index.md"
_NEW = "---\nname: From the index\ndescription: Facts that were only in the memory index\ntype: project\n---\n"


def appended(data: bytes, heading: str, lines: Iterable[str]) -> bytes:
    draft = LineEditor(data)
    for line in ("", f"## {heading}", "", *lines):
        draft.add(draft.last, line)
    return draft.data()


def lift(listing: Index) -> Edits:
    """A hook goes to its own note. Prose goes to one note for all such text, under the heading that it had."""
    store = listing.store
    found = {fact.line for fact in index_only_facts.Facts(listing).only_in_index()}
    texts: dict[str, list[str]] = defaultdict(list)
    heading: list[str] = []
    for number, line in enumerate(listing.lines, 1):
        listed = listing.listed(listing.entry_of.get(number, 0))
        own = [note for pointer in listed for note in pointer.notes if note in store.notes]
        if number in found and own:
            on_line = listing.listed(number)
            words = [on_line[0].title if on_line else "", index_only_facts.hook_of(line, on_line)]
            texts[own[0]].append("- " + ": ".join(filter(None, words)))
        elif number in found:
            texts[LIFTED] += [*heading, line.lstrip("\ufeff").rstrip()]
            heading = []
        elif HEADING.match(line):
            heading = ["### " + line.lstrip("\ufeff# ").rstrip()]
    return {
        name: appended(store.files.get(name, encode(_NEW)), "From the index", lines) for name, lines in texts.items()
    }
