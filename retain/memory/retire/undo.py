"""`retain memory retire --undo`."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from retain.base import fs, units
from retain.base.errors import RetainError
from retain.base.markdown import front_matter
from retain.base.printable import printable
from retain.memory.change.change import Change, FileEdit
from retain.memory.change.changing_file import content_of
from retain.memory.edit import relink, reversal
from retain.memory.edit.reversal import Reversal
from retain.memory.history.snapshots import RETIRE, UNDO_RETIRE, Retirement, Snapshot, from_record
from retain.memory.history.timeline import Step, Timeline, new_folders_of, outside_edits_of
from retain.memory.index.parsed import Index
from retain.memory.notes.resolve import Names
from retain.memory.notes.store import RETIRED, RETIRED_INDEX, Edits, Note, Store, decode, encode
from retain.memory.reading import open_timeline
from retain.memory.retire import edits as retire_edits
from retain.memory.retire.command import Retiring
from retain.memory.retire.edits import RETIRED_TITLE
from retain.memory.stores import Stores

_SOURCES = "merged_from"


class _PastRetirement(NamedTuple):
    step: Step
    snapshot: Snapshot
    asked: Retirement | None  # None in a snapshot of retain 0.1.0, which took one for each note
    standing: list[str]  # its notes that are still retired by it


def prepare(stores: Stores, path: Path, given: list[str]) -> Retiring:
    """With no names, this brings back the notes of the last retirement that still stands."""
    with open_timeline(stores, path) as timeline:
        wanted = {name.removeprefix(RETIRED) for name in timeline.names(given)}
        store = timeline.store
        notes: list[str] = []
        exports: dict[Path, bytes] = {}
        folders: list[Path] = []
        reversals: list[Reversal] = []
        for past in _standing_retirements(timeline):
            wanted = wanted or _notes_of_its_command(past, store)
            returning = [name for name in past.standing if name in wanted]
            if not returning:
                continue
            staying = [name for name in past.standing if name not in wanted]
            undone = reverse(store, *_states(stores, timeline, past, staying), returning)
            store = store.edited(undone.edits)
            notes += returning
            reversals.append(undone)
            exports |= _exports(timeline, past, returning)
            folders += new_folders_of(past.snapshot)
            wanted -= set(returning)
            if not wanted:
                exact = rewound(timeline, notes)
                store = store.edited(relinked(store, notes)).edited(exact)
                warnings = _warnings(path, reversals, exact)
                return _as_change(timeline.store, store, notes, exports, folders, warnings)
    raise RetainError(
        f"History has no retirement of {units.some(sorted(wanted)) or 'a note'} that still stands. "
        f"A note in {printable(path / RETIRED)} can also be moved back by hand; then run `retain memory index`."
    )


def _warnings(store: Path, reversals: list[Reversal], exact: Edits) -> list[str]:
    """What could not be taken back, less the files that have their very bytes again after all."""
    kept = {name for undone in reversals for name in undone.kept} - exact.keys()
    contested = {name for undone in reversals for name in undone.contested} - exact.keys()
    return Reversal({}, sorted(kept), sorted(contested)).warnings(store)


def _standing_retirements(timeline: Timeline) -> Iterator[_PastRetirement]:
    """Newest first. A note that was retired twice belongs to the later retirement."""
    seen: set[str] = set()
    for step in timeline.steps():
        snapshot = step.new.snapshot
        if not snapshot or step.reason != RETIRE:
            continue
        asked = snapshot.meta.retirement.respelled(from_record) if snapshot.meta.retirement else None
        notes = notes_of(snapshot)
        standing = [name for name in notes if RETIRED + name in timeline.store.files and name not in seen]
        seen.update(notes)
        if standing:
            yield _PastRetirement(step, snapshot, asked, standing)


def _notes_of_its_command(past: _PastRetirement, store: Store) -> set[str]:
    if past.asked:
        return set(past.standing)
    return {name for name in past.snapshot.meta.subjects if RETIRED + name in store.files}


def _states(stores: Stores, timeline: Timeline, past: _PastRetirement, staying: list[str]) -> tuple[Edits, Edits]:
    """The files that a retirement touched: as they would be with only `staying` retired, and with all that stand.

    The history has them with none retired and with all. What lies between is worked out again from what was asked.
    """
    step, asked = past.step, past.asked
    untouched = reversal.contents(timeline, step.old, step.touched)
    recorded = reversal.contents(timeline, step.new, step.touched)
    if not asked or (not staying and past.standing == asked.notes):
        return untouched, recorded

    files = reversal.contents(timeline, step.old, list(step.old.files))
    index = Index(Store(timeline.store.path, {}).edited(files))

    def edits_for(notes: list[str]) -> Edits:
        if not notes:
            return {}
        if notes == asked.notes:
            return recorded
        return retire_edits.edits(
            index, replace(asked, notes=notes), retire_edits.open_items_in(index, notes), stores.cap
        )

    wanted, present = edits_for(staying), edits_for(past.standing)
    unedited = {name: files.get(name) for name in (*wanted, *present)}
    return unedited | wanted, unedited | present


def _exports(timeline: Timeline, past: _PastRetirement, notes: list[str]) -> dict[Path, bytes]:
    """The skills or files that these notes became, as they were written."""
    if past.asked:
        paths = {Path(past.asked.exports[name]) for name in notes if name in past.asked.exports}
        edits = outside_edits_of(timeline.history, past.snapshot)
        return {edit.path: edit.after or b"" for edit in edits if edit.path in paths}
    # An old snapshot lacks the file, but the retired note names it, and it can be made again.
    (name,) = notes
    successor = Path(Note(name, timeline.data(past.step.new, RETIRED + name)).fields.get("successor", ""))
    if not successor.is_absolute():
        return {}
    return {successor: retire_edits.exported_text(Note(name, timeline.data(past.step.old, name)), successor)}


def _as_change(
    base: Store, result: Store, notes: list[str], exports: dict[Path, bytes], folders: list[Path], warnings: list[str]
) -> Retiring:
    edits: Edits = {name: result.files.get(name) for name in base.files.keys() | result.files.keys()}
    if edits.get(RETIRED_INDEX) == RETIRED_TITLE:
        edits[RETIRED_INDEX] = None
    edits = {name: data for name, data in edits.items() if data != base.files.get(name)}

    removals, edited = [], []
    for target, data in exports.items():
        if content_of(target) == data and not fs.is_link_at(target):
            removals.append(FileEdit(target, data, None))
        elif fs.exists(target):
            edited.append(target)
    made_for_them = {folder for removal in removals for folder in removal.path.parents if folder in folders}
    skill_folders = {removal.path.parent for removal in removals if retire_edits.is_skill(removal.path)}
    change = Change(base, edits, UNDO_RETIRE, notes, removals, sorted(made_for_them | skill_folders))
    staying = [f"{printable(path)} was edited since, so it stays." for path in edited]
    return Retiring(change, [], list(exports), warnings + staying)


# The edits that bring retired notes back, whatever was retired or written since.


def notes_of(retirement: Snapshot) -> list[str]:
    """The notes that one snapshot retired. retain 0.1.0 took a snapshot for each note, and listed that one first."""
    asked = retirement.meta.retirement
    return [from_record(name) for name in asked.notes] if asked else retirement.meta.subjects[:1]


def reverse(store: Store, before: Edits, after: Edits, notes: list[str]) -> Reversal:
    """Take back the retirement of `notes`, which led from `before` to `after`."""
    before, after = dict(before), dict(after)
    for name, written in after.items():
        now, earlier = store.files.get(name), before[name]
        if now is None or written is None or now == written:
            continue
        if earlier is None and reversal.differ_only_in_links(now, written):
            after[name] = now  # other retirements have moved its links, and that is no edit to keep
        elif earlier is not None and name in store.notes and _sources(written) != _sources(earlier):
            before[name], after[name] = _with_later_merges(earlier, written, now, notes)
    return reversal.reverse(store, before, after)


def _sources(note: bytes) -> list[str]:
    listed = front_matter.fields(decode(note)).get(_SOURCES, "")
    return listed.split(", ") if listed else []


def _with_later_merges(earlier: bytes, written: bytes, now: bytes, returning: list[str]) -> tuple[bytes, bytes]:
    """A note before and after a merge into it, as if each had known of the merges that came later or were undone."""
    if _sources(now) == _sources(written):
        return earlier, written

    def naming(note: bytes, sources: list[str]) -> bytes:
        return encode(front_matter.with_fields(decode(note), {_SOURCES: ", ".join(sources) or None}))

    staying = [name for name in _sources(now) if name not in returning]
    return naming(earlier, staying), naming(written, _sources(now))


def relinked(store: Store, returned: list[str]) -> Edits:
    """Sets right the links to these notes and from them, which other commands or sessions may have written since."""
    vacated = {RETIRED + name: name for name in store.notes if RETIRED + name not in store.files}
    names = Names(store.edited(dict.fromkeys(vacated, b"")))
    to_the_returned = {RETIRED + name: name for name in returned if RETIRED + name in vacated}
    edits: Edits = {}
    for name in (*store.notes, *store.retired, store.index_name):
        data = store.files.get(name, b"")
        moved = vacated if name in returned else to_the_returned
        if name.startswith(RETIRED) or RETIRED.encode() in data:
            edits[name] = encode(relink.relinked(decode(data), names, moved, name))
    return {name: data for name, data in edits.items() if data != store.files.get(name)}


def rewound(timeline: Timeline, returned: list[str]) -> Edits:
    """The files that can go back to their very bytes, even if retirements were undone out of order.

    That is so if no retirement still stands since these notes left, and nothing else has touched the file.
    """
    waiting = set(returned)  # the notes whose retirement lies further back
    by_retirements: set[str] = set()
    by_others: set[str] = set()
    for step in timeline.steps():
        snapshot = step.new.snapshot
        if not snapshot or step.reason not in (RETIRE, UNDO_RETIRE):
            by_others.update(step.touched)
            continue
        by_retirements.update(step.touched)
        if step.reason == UNDO_RETIRE:
            waiting.update(snapshot.meta.subjects)
            continue
        if not waiting.issuperset(notes_of(snapshot)):
            break
        waiting.difference_update(notes_of(snapshot))
        if not waiting:
            return reversal.contents(timeline, step.old, sorted(by_retirements - by_others))
    return {}
