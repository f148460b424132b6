"""What recall keeps of each note."""

from collections.abc import Iterator
from typing import NamedTuple

from retain.agents.claude.loader import Cap
from retain.memory.edit import entry_format
from retain.memory.edit.entry_format import Style
from retain.memory.edit.index_builder import IndexBuilder
from retain.memory.index import gauge, index_only_facts
from retain.memory.index.parsed import CATALOG, Index
from retain.memory.notes.store import RETIRED, RETIRED_INDEX, Note, Store, decode
from retain.text.markdown import front_matter

_TRIGGERS = ("trigger", "triggers", "when", "keywords", "tags", "aliases")
_LONGEST_CUE, _LONGEST_FIELD = 500, 100_000


class Document(NamedTuple):
    file: str  # in the store
    note: str  # without `retired/`
    cue: str
    loads: bool
    fields: tuple[str, ...]  # name, description, triggers, body


def of(store: Store, cap: Cap) -> Iterator[Document]:
    material = IndexBuilder(store)
    listing = material.listing
    unloaded = set(gauge.measure(listing, cap).unloaded)
    loaded = {note for pointer in listing.pointers if pointer not in unloaded for note in pointer.notes}
    titles = {note: pointer.title for pointer in listing.pointers for note in pointer.notes if pointer.title}
    hooks = _hooks(listing, CATALOG) | _hooks(listing, RETIRED_INDEX)

    def card(note: Note, cue: str, hook: str) -> Document:
        name = note.name.removeprefix(RETIRED)
        # A hook that was derived from the description must not count a second time.
        own = {hook, hooks.get(note.name, "")} - {entry_format.hook_for(note)}
        fields = (
            f"{name[:-3]} {note.fields.get('name', '')} {titles.get(note.name, '')}",
            note.description,
            " ".join([*sorted(own), *(note.fields.get(key, "") for key in _TRIGGERS)]),
            note.body,
        )
        cue = cue if len(cue) <= _LONGEST_CUE else cue[:_LONGEST_CUE] + " …"
        return Document(note.name, name, cue, note.name in loaded, tuple(text[:_LONGEST_FIELD] for text in fields))

    for entry in material.entries:
        yield card(entry.note, entry.titled, entry.hook)
    for name, note in store.retired.items():
        yield card(note, Style().line(note, listing.names, hooks.get(name) or None), "")


def _hooks(listing: Index, name: str) -> dict[str, str]:
    if name not in listing.store.files:
        return {}
    lines = front_matter.body(decode(listing.store.files[name])).split("\n")
    leading = {pointer.line: pointer for pointer in reversed(listing.in_file(name)) if pointer.listed}
    return {note: index_only_facts.hook_of(lines[p.line - 1], [p]) for p in leading.values() for note in p.notes}
