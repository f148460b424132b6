"""What recall keeps of each note."""

from collections.abc import Iterator
from typing import NamedTuple

from retain.claude import front_matter
from retain.claude.loader import Cap
from retain.memory import entries, facts, gauge
from retain.memory.entries import Style
from retain.memory.listing import CATALOG, Listing
from retain.memory.material import Material
from retain.memory.store import RETIRED, RETIRED_INDEX, Note, Store, decode

_TRIGGERS = ("trigger", "triggers", "when", "keywords", "tags", "aliases")
_LONGEST_CUE, _LONGEST_FIELD = 500, 100_000


class Card(NamedTuple):
    file: str  # in the store
    note: str  # without `retired/`
    cue: str
    loads: bool
    fields: tuple[str, ...]  # name, description, triggers, body


def of(store: Store, cap: Cap) -> Iterator[Card]:
    material = Material(store)
    listing = material.listing
    unloaded = set(gauge.measure(listing, cap).unloaded)
    loaded = {note for pointer in listing.pointers if pointer not in unloaded for note in pointer.notes}
    titles = {note: pointer.title for pointer in listing.pointers for note in pointer.notes if pointer.title}
    hooks = _hooks(listing, CATALOG) | _hooks(listing, RETIRED_INDEX)

    def card(note: Note, cue: str, hook: str) -> Card:
        name = note.name.removeprefix(RETIRED)
        # A hook that was derived from the description must not count a second time.
        own = {hook, hooks.get(note.name, "")} - {entries.hook_for(note)}
        fields = (
            f"{name[:-3]} {note.fields.get('name', '')} {titles.get(note.name, '')}",
            note.description,
            " ".join([*sorted(own), *(note.fields.get(key, "") for key in _TRIGGERS)]),
            note.body,
        )
        cue = cue if len(cue) <= _LONGEST_CUE else cue[:_LONGEST_CUE] + " …"
        return Card(note.name, name, cue, note.name in loaded, tuple(text[:_LONGEST_FIELD] for text in fields))

    for entry in material.entries:
        yield card(entry.note, entry.titled, entry.hook)
    for name, note in store.retired.items():
        yield card(note, Style().line(note, listing.names, hooks.get(name) or None), "")


def _hooks(listing: Listing, name: str) -> dict[str, str]:
    if name not in listing.store.files:
        return {}
    lines = front_matter.body(decode(listing.store.files[name])).split("\n")
    leading = {pointer.line: pointer for pointer in reversed(listing.in_file(name)) if pointer.listed}
    return {note: facts.hook_of(lines[p.line - 1], [p]) for p in leading.values() for note in p.notes}
