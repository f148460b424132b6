"""Generating a whole index, or two tiers, within a share of the cap."""

from retain.agents.claude.loader import Cap
from retain.base import units
from retain.base.errors import RetainError
from retain.memory.edit import catalog as catalogs
from retain.memory.edit import dead_lines
from retain.memory.index import index_only_facts
from retain.memory.index.index_builder import Detail, IndexBuilder, Upgrade
from retain.memory.index.parsed import CATALOG, Index
from retain.memory.index.pointers import FILE, STEM
from retain.memory.notes import kinds
from retain.memory.notes.store import Store

_FIT_INSTEAD = "--fit moves whole sections into notes, to make room."
TIER_PREFACE = (
    f"{index_only_facts.GENERATED_LINE} Before you assume that none exists, search {CATALOG} in this folder with Grep."
)


def rebuild(store: Store, cap: Cap, percent: float) -> Store:
    """An index that names every note. It fills more than `percent` of the cap only if the names alone need that."""
    builder = IndexBuilder(store)
    names = [entry.note.name for entry in builder.wanted]
    titled_lines = dict.fromkeys(names, Detail.TITLED_LINE)
    bare_names = dict.fromkeys(names, Detail.NAME)
    cues = [Upgrade(name, Detail.NAME_AND_CUE) for name in names]
    room = share_of(cap, percent)
    # From the fullest index to the barest. The first that fits is taken.
    attempts: list[tuple[dict[str, Detail], list[Upgrade], str, Cap]] = [
        (titled_lines, [], FILE, room),
        (bare_names, cues, FILE, room),
        (bare_names, cues, STEM, room),
        (bare_names, [], STEM, cap),
    ]
    for least, upgrades, form, limit in attempts:
        new_index = builder.fit(least, upgrades, form, limit)
        if new_index is not None:
            return builder.finish(new_index, catalog=None)
    if (living := dead_lines.without(store)).index != store.index:
        return rebuild(living, cap, percent)
    raise RetainError(
        f"The names of {units.count(len(names), 'note')} and the text that must stay do not fit in the cap. "
        f"Nothing was written. {_FIT_INSTEAD}"
    )


def tiered(store: Store, cap: Cap, percent: float) -> Store:
    """An index of the notes marked `index: always`, then rules, then what else fits; and a catalog of every note."""
    builder = IndexBuilder(store)
    always, rules, others = [], [], []
    for entry in builder.wanted:
        if entry.note.indexing == "always":
            always.append(entry.note.name)
        elif entry.kind == kinds.RULE:
            rules.append(entry.note.name)
        else:
            others.append(entry.note.name)
    upgrades = [
        *(Upgrade(name, Detail.NAME_AND_CUE) for name in always),
        *(Upgrade(name, Detail.NAME) for name in rules),
        *(Upgrade(name, Detail.NAME_AND_CUE) for name in rules),
        *(Upgrade(name, Detail.NAME_AND_CUE) for name in others),
    ]
    least = dict.fromkeys(always, Detail.NAME)
    new_index = builder.fit(least, upgrades, FILE, share_of(cap, percent), TIER_PREFACE)
    if new_index is None and (living := dead_lines.without(store)).index != store.index:
        return tiered(living, cap, percent)
    if new_index is None:
        raise RetainError(
            f"The {units.count(len(always), 'note')} marked `index: always` and the text that must stay do not fit in "
            f"{percent:g}% of the cap. Nothing was written. {_FIT_INSTEAD}"
        )
    return builder.finish(new_index, catalogs.of_entries(builder.entries))


def catalog(store: Store) -> bytes:
    return catalogs.generate(Index(store))


def share_of(cap: Cap, percent: float) -> Cap:
    return cap._replace(lines=int(cap.lines * percent / 100), size=int(cap.size * percent / 100))
