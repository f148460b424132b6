"""The second tier of an index: a file that lists every note, and does not load."""

from bisect import bisect
from collections.abc import Iterable
from typing import NamedTuple

from retain.memory.edit import entry_format, note_entries
from retain.memory.edit.line_editor import LineEditor, bare_line
from retain.memory.edit.note_entries import GENERATED_MARK, NoteEntry
from retain.memory.index.parsed import CATALOG, Index
from retain.memory.notes import kinds
from retain.memory.notes.store import encode

_TITLE = "# Every note in this store"
_KIND_UNDER = {f"## {heading}": kind for kind, heading in kinds.HEADINGS.items()}


class _CatalogLine(NamedTuple):
    number: int
    note: str  # empty for a heading, which so comes before every name


def generate(index: Index) -> bytes:
    """A new catalog of the index's store."""
    return of_entries(note_entries.of_notes(index, list(index.store.notes)))


def of_entries(entries: list[NoteEntry]) -> bytes:
    """A section for each kind, with its notes in the order of their names."""
    by_name = sorted(entries, key=lambda entry: entry.note.name)
    lines = [GENERATED_MARK, _TITLE]
    for heading, kind in _KIND_UNDER.items():
        section = [_line(entry) for entry in by_name if entry.kind == kind]
        if section:
            lines += ["", heading, *section]
    return encode("".join(f"{line}\n" for line in lines))


def extended(index: Index, names: Iterable[str]) -> bytes:
    """The store's catalog, with a line for each of these notes where `generate` would put it.

    No other note is read, so this is quick in a large store. The other lines stay as they are, even if out of date.
    """
    editor = LineEditor(index.store.files[CATALOG])
    sections = _sections(index, editor.lines)
    for entry in note_entries.of_notes(index, sorted(names)):
        if entry.kind not in sections:
            return generate(index)
        section = sections[entry.kind]
        position = bisect(section, entry.note.name, key=lambda line: line.note)
        editor.add(section[position - 1].number, _line(entry))
    return editor.data()


def _sections(index: Index, lines: list[str]) -> dict[str, list[_CatalogLine]]:
    """For each kind that the catalog has: its heading, and then the lines of its notes."""
    note_on_line = {pointer.line: pointer.notes[0] for pointer in reversed(index.in_file(CATALOG)) if pointer.notes}
    sections: dict[str, list[_CatalogLine]] = {}
    kind = None
    for number, line in enumerate(map(bare_line, lines), 1):
        if line in _KIND_UNDER:
            kind = _KIND_UNDER[line]
            sections[kind] = [_CatalogLine(number, note="")]
        elif kind and number in note_on_line:
            sections[kind].append(_CatalogLine(number, note_on_line[number]))
    return sections


def _line(entry: NoteEntry) -> str:
    link = entry_format.link(entry.note, folder="../")
    return f"- {link} — {entry.cue}" if entry.cue else f"- {link}"
