"""An index taken apart, and put together again in a given amount of room."""

from bisect import bisect_left
from collections import defaultdict
from enum import Enum, auto
from typing import NamedTuple

from retain.agents.claude import loader
from retain.agents.claude.loader import Cap
from retain.base.markdown import headings
from retain.memory.edit import note_entries
from retain.memory.edit.entry_format import Style
from retain.memory.edit.line_editor import LineEditor
from retain.memory.edit.note_entries import DISPLACED, GENERATED_MARK, NoteEntry
from retain.memory.index import line_roles, pointers
from retain.memory.index.parsed import CATALOG, Index
from retain.memory.notes import kinds
from retain.memory.notes.store import Edits, Store, encode

# In characters. The cap counts lines as well as size, so bare names share lines of about a dozen.
_LONGEST_LINE_OF_NAMES = 300


class Detail(Enum):
    """How much the index says of a note."""

    NAME = auto()  # `deploy.md`, on a line with others
    NAME_AND_CUE = auto()  # `- deploy.md — before a release`
    TITLED_LINE = auto()  # `- [Deploy traps](deploy.md) — before a release`


class Upgrade(NamedTuple):
    """More detail for one note, which it gets if there is room."""

    note: str
    detail: Detail


class IndexBuilder:
    """An index taken apart: the text that must stay as it is, and an entry for each note."""

    def __init__(self, store: Store) -> None:
        self.index = Index(store)
        self.entries = note_entries.by_importance(self.index)
        self._lines = line_roles.sort_lines(self.index)
        listed_in_kept_text = self._notes_listed_in(self._lines.kept)
        # The entries that the new index should have, the most important first.
        self.wanted = [
            entry for entry in self.entries if entry.note.name not in listed_in_kept_text and self._may_list(entry)
        ]
        self._wanted_by_kind: dict[str, list[NoteEntry]] = defaultdict(list)
        for entry in sorted(self.wanted, key=lambda entry: entry.note.name):
            self._wanted_by_kind[entry.kind].append(entry)
        # Fitting renders the index many times, so each pointer and line is worked out once.
        self._pointers: dict[tuple[str, str], str] = {}
        self._titled_lines = {entry.note.name: entry.titled_line(self.index.names) for entry in self.wanted}

    def fit(
        self, least: dict[str, Detail], upgrades: list[Upgrade], form: str, room: Cap, preface: str = ""
    ) -> bytes | None:
        """An index with the `least` detail for each note, and as many of the first upgrades as fit in the room.

        None if it does not fit even with no upgrade. `form` says how a name is written: with `.md`, or without.
        """

        def render(upgrade_count: int) -> bytes:
            return self._render(least | dict(upgrades[:upgrade_count]), form, preface)

        def overflows(upgrade_count: int) -> bool:
            return not loader.load(render(upgrade_count), room).is_whole

        first_to_overflow = bisect_left(range(len(upgrades) + 1), True, key=overflows)
        return render(first_to_overflow - 1) if first_to_overflow else None

    def finish(self, new_index: bytes, catalog: bytes | None) -> Store:
        """The store with its new index. The user's lines that it lacks go where the next rebuild finds them."""
        store = self.index.store
        edits: Edits = {store.index_name: new_index, CATALOG: catalog}
        displaced = LineEditor(store.files.get(DISPLACED) or encode(f"{GENERATED_MARK}\n"))
        lines = self._lines_to_set_aside(LineEditor(new_index), displaced)
        if lines:
            for line in lines:
                displaced.append(line)
            edits[DISPLACED] = displaced.data()
        return store.edited(edits)

    def _may_list(self, entry: NoteEntry) -> bool:
        """A note marked `index: never` keeps a pointer that the user gave it."""
        return entry.note.indexing != "never" or entry.note.name in self.index.indexed

    def _notes_listed_in(self, lines: list[str]) -> set[str]:
        """A pointer inside a comment does not load, so it does not count."""
        store = self.index.store
        visible = "\n".join(line.text for line in loader.visible("\n".join(lines)))
        return Index(store.edited({store.index_name: encode(visible)})).standing

    def _render(self, details: dict[str, Detail], form: str, preface: str) -> bytes:
        """The kept text, the preface, and a section for each kind. A note that is not in `details` is left out."""
        lines = list(self._lines.kept)
        if preface:
            lines += ["", preface] if lines else [preface]
        for kind, heading in kinds.HEADINGS.items():
            section = self._section(kind, details, form)
            if not section:
                continue
            if lines:
                lines.append("")
            lines += [f"## {heading}", *section]
        line_end = "\r\n" if b"\r\n" in self.index.store.index else "\n"
        return encode("".join(line + line_end for line in lines))

    def _section(self, kind: str, details: dict[str, Detail], form: str) -> list[str]:
        """The notes that have a line to themselves, and then the bare names."""
        lines = []
        bare_names = []
        for entry in self._wanted_by_kind[kind]:
            detail = details.get(entry.note.name)
            if detail is Detail.TITLED_LINE:
                lines.append(self._titled_lines[entry.note.name])
            elif detail is Detail.NAME_AND_CUE and entry.cue:
                lines.append(self._name_and_cue(entry, form))
            elif detail is not None:
                bare_names.append(self._pointer(entry, form))
        return lines + share_lines(bare_names)

    def _name_and_cue(self, entry: NoteEntry, form: str) -> str:
        return f"- {self._pointer(entry, form)} — {entry.cue}"

    def _pointer(self, entry: NoteEntry, form: str) -> str:
        key = (entry.note.name, form)
        if key not in self._pointers:
            self._pointers[key] = Style(form=form).pointer(entry.note, self.index.names)
        return self._pointers[key]

    def _lines_to_set_aside(self, new_index: LineEditor, displaced: LineEditor) -> list[str]:
        not_yet_aside = [line for line in self._lines.replaced if not displaced.has(line)]
        missing = [line for line in not_yet_aside if not new_index.has(line)]
        if not missing:
            return []
        derivable = self._derivable_lines()
        in_own_words = [line for line in missing if line not in derivable]
        # A heading goes with all of its entries, or nothing would say what stood under it.
        if any(headings.is_heading(line) for line in in_own_words):
            return not_yet_aside
        return in_own_words

    def _derivable_lines(self) -> set[str]:
        """The lines that we can write again at any time, so that nothing is lost with them."""
        lines = set()
        for entry in self.entries:
            lines.add(Style().line(entry.note, self.index.names))
            lines.add(self._name_and_cue(entry, pointers.FILE))
            lines.add(self._name_and_cue(entry, pointers.STEM))
        return lines


def share_lines(names: list[str]) -> list[str]:
    """Lines such as `- a.md, b.md, c.md`."""
    lines: list[str] = []
    for name in names:
        if lines and len(lines[-1]) + len(name) < _LONGEST_LINE_OF_NAMES:
            lines[-1] += f", {name}"
        else:
            lines.append(f"- {name}")
    return lines
