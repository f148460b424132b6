"""Mending an index: lost lines brought back, half-names repaired, and a pointer for each note that has none."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from retain.agents.claude.loader import Cap
from retain.memory.edit import entry_format
from retain.memory.edit.line_editor import HEADING, LineEditor
from retain.memory.history.timeline import Timeline
from retain.memory.index import gauge, pointers
from retain.memory.index.parsed import Index
from retain.memory.notes.store import Store, encode

_SEVERAL = 6


class Mended(NamedTuple):
    store: Store
    repaired: list[str]
    brought_back: list[str]
    added: list[str]


def lost(listing: Index, dropped: Iterable[str]) -> list[str]:
    """The notes whose pointer left the index, and that are listed nowhere else."""
    notes = listing.store.notes
    left = [
        name for name in dropped if name in notes and name not in listing.standing and notes[name].indexing != "never"
    ]
    return [name for name in left if name not in listing.catalogued]


def mend(store: Store, dropped: list[str], timeline: Timeline, cap: Cap) -> Mended:
    start = listing = Index(store)
    data, repaired = _repair(listing, timeline)
    listing = _with_index(listing, data)
    data, brought_back = bring_back(listing, lost(listing, dropped), timeline.indexes())
    listing = _with_index(listing, data)
    added = sorted({*listing.unreferenced, *lost(listing, dropped)})
    result = _with_index(listing, add(listing, added, cap))
    if result.store.index != store.index and _pushes_out(start, result, cap):
        listing = _with_index(start, _repair(start, timeline)[0])
        draft, known = LineEditor(listing.store.index), set(listing.lines)
        for line in (line for line in result.lines if line.strip() and line not in known and not draft.has(line)):
            draft.add(draft.last, line)
        result = _with_index(listing, draft.data())
    return Mended(result.store, repaired, brought_back, added)


def _with_index(listing: Index, data: bytes) -> Index:
    return listing if data == listing.store.index else Index(listing.store.edited({listing.store.index_name: data}))


def _pushes_out(before: Index, after: Index, cap: Cap) -> bool:
    """Whether lines put into their sections would push a pointer that loads past the cap."""
    cut = set(gauge.measure(after, cap).not_loaded) & before.indexed
    return bool(cut) and bool(cut - set(gauge.measure(before, cap).not_loaded))


def _repair(listing: Index, timeline: Timeline) -> tuple[bytes, list[str]]:
    """Only a half-name that one unlisted note fits, and that no other half-name fits too."""
    unlisted = listing.store.notes.keys() - listing.indexed
    guesses = [(pointer, listing.names.likely(pointer.target, unlisted)) for pointer in listing.dangling]
    clear = [(pointer, names[0]) for pointer, names in guesses if len(names) == 1 and names[0] in unlisted]
    clear = [(pointer, name) for pointer, name in clear if not timeline.was_deleted(pointer.target)]
    claims = Counter(name for _, name in clear)
    lines, repaired = list(listing.lines), []
    for pointer, name in reversed(clear):
        line, at = lines[pointer.line - 1], lines[pointer.line - 1].rfind(pointer.target, pointer.start, pointer.end)
        whole = name if pointer.style in (pointers.LINK, pointers.FILE) else name[:-3]
        if claims[name] == 1 and at >= 0 and " " not in name:
            lines[pointer.line - 1] = line[:at] + whole + re.sub(r"^(?:…|\.\.\.)", "", line[at + len(pointer.target) :])
            repaired.append(name)
    return encode("\n".join(lines)), sorted(repaired)


def bring_back(listing: Index, names: Iterable[str], earlier: Iterable[Index]) -> tuple[bytes, list[str]]:
    """Each note's line, in its own words and section, from the last index that had one."""
    wanted, draft = set(names), LineEditor(listing.store.index)
    done: list[str] = []
    for old in earlier if wanted else ():
        if not listing.store.index and not done:
            draft = LineEditor(b"", like=old.store.index)
        for number, found in old.by_line.items():
            mine = [p for p in found if p.listed and wanted.intersection(p.notes)]
            others = [p for p in found if p.listed and p not in mine]
            line = old.lines[number - 1]
            if mine and others:
                # The rest of a shared line is still listed, or is gone.
                parts = (line[p.start : p.end] + re.match(r"(?: ?\([^()]*\))?", line[p.end :])[0] for p in mine)  # type: ignore[index]
                line = "- " + " · ".join(parts)
            if mine:
                draft.bring_back(old.lines, number, line)
                for below in old.under(number) if not others else ():
                    if not draft.has(old.lines[below - 1]):
                        draft.bring_back(old.lines, below)
                done += sorted(wanted.intersection(note for pointer in mine for note in pointer.notes))
                wanted.difference_update(done)
        if not wanted:
            break
    return draft.data(), sorted(done)


def add(listing: Index, names: list[str], cap: Cap) -> bytes:
    """In the section that is given to the note's `type`, if there is one, else after the last entry."""
    if not names:
        return listing.store.index
    draft, style, notes = LineEditor(listing.store.index), entry_format.style_of(listing), listing.store.notes
    counted = {line.number for line in gauge.measure(listing, cap).loaded.counted}
    sections: list[list[int]] = [[]]
    for number, line in enumerate(listing.lines, 1):
        if HEADING.match(line):
            sections.append([])
        elif number in counted and listing.listed(number):
            sections[-1].append(number)
    sections = [section for section in sections if section]
    ends: dict[str, int] = {}
    for section in sections:
        types = Counter(
            notes[n].fields.get("type") for at in section for p in listing.by_line[at] for n in p.notes if n in notes
        )
        ends |= {kind: section[-1] for kind, count in types.items() if kind and count * 4 >= 3 * types.total()}
    groups = defaultdict(list)
    for name in names:
        groups[ends.get(notes[name].fields.get("type", ""), sections[-1][-1] if sections else draft.last)].append(
            notes[name]
        )
    for after, group in groups.items():
        step = _SEVERAL if style.separator else 1
        for count, start in enumerate(range(0, len(group), step), 1):
            line = style.bullet + style.separator.join(
                style.pointer(n, listing.names) for n in group[start : start + step]
            )
            line = line if style.separator else style.line(group[start], listing.names)
            numbered = re.match(r"\d+", listing.lines[after - 1]) if after else None
            draft.add(
                after,
                re.sub(r"^\d+", str(int(numbered[0]) + count), line)
                if numbered and style.bullet[:1].isdigit()
                else line,
            )
    return draft.data()
