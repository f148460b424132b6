"""Generating a whole index, or two tiers, within a budget."""

from retain.agents.claude.loader import Cap
from retain.errors import RetainError
from retain.memory.edit import entry_format
from retain.memory.edit.index_builder import BARE, HOOKED, MARK, TITLED, IndexBuilder
from retain.memory.index import index_only_facts, pointers
from retain.memory.index.parsed import CATALOG
from retain.memory.notes import kinds
from retain.memory.notes.store import Store, encode
from retain.system import units


def _share(cap: Cap, percent: float) -> Cap:
    return Cap(int(cap.lines * percent / 100), int(cap.size * percent / 100), cap.unit)


def rebuild(store: Store, cap: Cap, percent: float) -> Store:
    """Every note by name. Headroom is given up only if the names need the room."""
    material = IndexBuilder(store)
    names = [entry.note.name for entry in material.wanted]
    index = material.spend(dict.fromkeys(names, TITLED), [], pointers.FILE, _share(cap, percent))
    hooks = [(entry, HOOKED) for entry in material.wanted]
    for form, room in ((pointers.FILE, percent), (pointers.STEM, percent), (pointers.STEM, 100)):
        index = (
            index
            if index is not None
            else material.spend(dict.fromkeys(names, BARE), hooks * (room < 100), form, _share(cap, room))
        )
    if index is None:
        raise RetainError(
            f"The names of {units.count(len(names), 'note')} and the text that must stay do not fit in the cap. "
            "Nothing was written.\nUse `retain memory index --tiered`, retire notes, or --lift the text."
        )
    return material.finish(index, None)


def tiered(store: Store, cap: Cap, percent: float) -> Store:
    """Notes marked `index: always`, then rules and preferences, then what else fits. The catalog has all."""
    material = IndexBuilder(store)
    always = [entry for entry in material.wanted if entry.note.indexing == "always"]
    rules = [entry for entry in material.wanted if entry.kind == kinds.RULE and entry.note.indexing != "always"]
    rest = [entry for entry in material.wanted if entry.kind != kinds.RULE and entry.note.indexing != "always"]
    steps = [
        (entry, level)
        for group, level in ((always, HOOKED), (rules, BARE), (rules, HOOKED), (rest, HOOKED))
        for entry in group
    ]
    preface = (
        f"{index_only_facts.GENERATED_LINE} "
        f"Before you assume that none exists, search {CATALOG} in this folder with Grep."
    )
    base = dict.fromkeys((entry.note.name for entry in always), BARE)
    index = material.spend(base, steps, pointers.FILE, _share(cap, percent), preface)
    if index is None:
        raise RetainError(
            f"The {units.count(len(always), 'note')} marked `index: always` and the text that must stay do not fit in "
            f"{percent:g}% of the cap. Nothing was written.\nMark fewer notes, or add --lift."
        )
    return material.finish(index, _catalog(material))


def catalog(store: Store) -> bytes:
    return _catalog(IndexBuilder(store))


def _catalog(material: IndexBuilder) -> bytes:
    lines = [MARK, "# Every note in this store"]
    for kind, heading in kinds.HEADINGS.items():
        group = sorted((entry for entry in material.entries if entry.kind == kind), key=lambda entry: entry.note.name)
        lines += ["", f"## {heading}"] if group else []
        lines += [
            f"- [{entry_format.title(e.note)}](../{entry_format.link_to(e.note.name)}) — {e.hook}".removesuffix(" — ")
            for e in group
        ]
    return encode("\n".join(lines) + "\n")
