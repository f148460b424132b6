"""What recall keeps of each note: the texts to search, and the line to show."""

from collections.abc import Iterator
from typing import NamedTuple

from retain.agents.claude.loader import Cap
from retain.base.markdown import front_matter
from retain.memory.edit import entry_format, note_entries
from retain.memory.edit.entry_format import Style
from retain.memory.index import gauge, index_only_facts
from retain.memory.index.parsed import CATALOG, Index
from retain.memory.index.pointers import Pointer
from retain.memory.notes.store import RETIRED, RETIRED_INDEX, Note, Store, decode

_TRIGGER_FIELDS = ("trigger", "triggers", "when", "keywords", "tags", "aliases")
# In characters. Three lines go into a prompt, and a pasted log in a note should not slow every search.
_LONGEST_LINE = 500
_LONGEST_TEXT = 100_000


class SearchTexts(NamedTuple):
    """One text for each column of the search table."""

    name: str
    description: str
    triggers: str
    body: str


class Document(NamedTuple):
    file: str  # its path in the store, such as `retired/deploy.md`
    note: str  # the same without `retired/`
    line: str  # its line in the index, or one that is derived from the note
    loads: bool  # whether a pointer to it is in the part of the index that the client loads
    texts: SearchTexts


def of(store: Store, cap: Cap) -> Iterator[Document]:
    """A document for each note, and for each retired note."""
    index = Index(store)
    loaded = _notes_that_load(index, cap)
    titles = {name: pointer.title for pointer in index.pointers if pointer.title for name in pointer.notes}
    cues_elsewhere = _cues_in(index, CATALOG) | _cues_in(index, RETIRED_INDEX)

    def document(note: Note, line: str, cue: str) -> Document:
        cues = {cue, cues_elsewhere.get(note.name, "")}
        if len(line) > _LONGEST_LINE:
            line = line[:_LONGEST_LINE] + " …"
        return Document(
            file=note.name,
            note=note.name.removeprefix(RETIRED),
            line=line,
            loads=note.name in loaded,
            texts=_search_texts(note, titles.get(note.name, ""), cues),
        )

    for entry in note_entries.by_importance(index):
        yield document(entry.note, entry.titled_line(index.names), entry.cue)
    for name, note in store.retired.items():
        line = Style().line(note, index.names, cues_elsewhere.get(name) or None)
        yield document(note, line, cue="")


def _search_texts(note: Note, title: str, cues: set[str]) -> SearchTexts:
    # A cue that was derived from the note's own words must not count a second time.
    own_cues = sorted(cues - {entry_format.cue_for(note)})
    names = [note.stem.removeprefix(RETIRED), note.fields.get("name", ""), title]
    triggers = own_cues + [note.fields.get(key, "") for key in _TRIGGER_FIELDS]
    return SearchTexts(
        name=" ".join(names)[:_LONGEST_TEXT],
        description=note.description[:_LONGEST_TEXT],
        triggers=" ".join(triggers)[:_LONGEST_TEXT],
        body=note.body[:_LONGEST_TEXT],
    )


def _notes_that_load(index: Index, cap: Cap) -> set[str]:
    unloaded = set(gauge.measure(index, cap).unloaded)
    return {name for pointer in index.pointers if pointer not in unloaded for name in pointer.notes}


def _cues_in(index: Index, file: str) -> dict[str, str]:
    """For each note that leads a line of a second index, that line's cue."""
    if file not in index.store.files:
        return {}
    leading: dict[int, Pointer] = {}
    for pointer in index.in_file(file):
        if pointer.listed:
            leading.setdefault(pointer.line, pointer)
    lines = front_matter.body(decode(index.store.files[file])).split("\n")
    cues: dict[str, str] = {}
    for number, pointer in leading.items():
        for name in pointer.notes:
            cues.setdefault(name, index_only_facts.cue_of(lines[number - 1], [pointer]))
    return cues
