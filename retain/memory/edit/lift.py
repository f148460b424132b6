"""Writing the facts that only the index holds into notes, so that the index can do without them."""

from collections import defaultdict
from collections.abc import Iterable

from retain.memory.edit.line_editor import LineEditor, bare_line
from retain.memory.index import index_only_facts
from retain.memory.index.parsed import Index
from retain.memory.notes.store import Edits, encode
from retain.text.markdown import headings

LIFTED = "from-the-index.md"  # the note for all facts that belong to no other
_LIFTED_FRONT_MATTER = encode(
    "---\nname: From the index\ndescription: Facts that were only in the memory index\ntype: project\n---\n"
)


def appended(data: bytes, heading: str, lines: Iterable[str]) -> bytes:
    """A note with one more section at its end."""
    editor = LineEditor(data)
    for line in ("", f"## {heading}", "", *lines):
        editor.append(line)
    return editor.data()


def lift(index: Index) -> Edits:
    """A fact in an entry goes to that entry's note. Prose goes to `LIFTED`, under the heading that it had."""
    store = index.store
    fact_lines = {fact.line for fact in index_only_facts.Facts(index).only_in_index()}
    new_lines: dict[str, list[str]] = defaultdict(list)
    unwritten_heading = None
    for number, line in enumerate(index.lines, 1):
        if number not in fact_lines:
            if headings.is_heading(line):
                unwritten_heading = "### " + line.lstrip("\ufeff# ").rstrip()
            continue
        note = _note_of_entry(index, number)
        if note:
            new_lines[note].append(_title_and_cue(index, number))
            continue
        if unwritten_heading:
            new_lines[LIFTED].append(unwritten_heading)
            unwritten_heading = None
        new_lines[LIFTED].append(bare_line(line))
    return {
        name: appended(store.files.get(name, _LIFTED_FRONT_MATTER), "From the index", lines)
        for name, lines in new_lines.items()
    }


def _note_of_entry(index: Index, number: int) -> str | None:
    """The first note of the entry that a line is, or stands under. None for prose."""
    for pointer in index.listed(index.entry_of.get(number, 0)):
        for name in pointer.notes:
            if name in index.store.notes:
                return name
    return None


def _title_and_cue(index: Index, number: int) -> str:
    """`- [Deploys](deploy.md) — never on Friday` gives `- Deploys: never on Friday`."""
    listed = index.listed(number)
    title = listed[0].title if listed else ""
    cue = index_only_facts.cue_of(index.lines[number - 1], listed)
    return f"- {title}: {cue}" if title and cue else f"- {title or cue}"
