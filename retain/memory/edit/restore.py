"""What a restore writes. It keeps the notes written since, and their lines in the index."""

from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import islice

from retain.agents.claude.paths import INDEX
from retain.errors import RetainError
from retain.memory.edit import mend
from retain.memory.edit.line_editor import LineEditor, bare_line
from retain.memory.history import losses
from retain.memory.history.timeline import Step, Timeline, Version
from retain.memory.index.parsed import Index
from retain.memory.notes.store import RETIRED_INDEX, Edits, Store, decode, is_note


def missing(timeline: Timeline, gone: Iterable[str]) -> Edits:
    """The files that vanished, each as it was last seen, and all else that went with them."""
    store, wanted = timeline.store, set(gone)
    edits: Edits = {}
    base = None
    for version in timeline.recorded():
        if not wanted and not base and version.snapshot:
            if version.snapshot.meta.reason == "accept":
                break
            wanted = {name for name in version.snapshot.meta.gone if not _is_there(timeline, name)}
        if found := {name for name in wanted if version.files.get(name, losses.EMPTY) != losses.EMPTY}:
            others = (name for name in version.files if name not in timeline.now.files and not is_note(name))
            edits = {name: timeline.data(version, name) for name in (*found, *others)} | edits
            wanted, base = wanted - found, version
        if base and not wanted:
            break
    if base and INDEX not in edits:
        edits[INDEX] = _with_lines(timeline, base, store.edited(edits), [name for name in edits if is_note(name)])
    return {name: data for name, data in edits.items() if data or name != INDEX}


def _is_there(timeline: Timeline, name: str) -> bool:
    return timeline.now.files.get(name, losses.EMPTY) != losses.EMPTY


def _with_lines(timeline: Timeline, base: Version, store: Store, names: list[str]) -> bytes:
    """Today's index with these notes' lines. One that was begun anew gives way to the old one."""
    now, old = Index(store), timeline.listing(base, store.files)
    if len(now.indexed & old.indexed) * 2 < len(old.indexed):
        return _keeping_newer(old.store.index, store, every_line=True)
    data, _ = mend.bring_back(now, (old.indexed - now.indexed) & set(names), [old])
    return old.store.index if _lines(data) == _lines(old.store.index) else data


def _keeping_newer(index: bytes, store: Store, *, every_line: bool, newer: set[str] | None = None) -> bytes:
    """An earlier index with today's lines: all of them, or only the entries of the `newer` notes."""
    now, old = Index(store), Index(store.edited({store.index_name: index}))
    draft = LineEditor(index, like=store.index)
    sole = {old.listed(number)[0].notes: number for number in old.by_line if len(old.listed(number)) == 1}
    for number, line in enumerate(now.lines, 1):
        notes = tuple(note for pointer in now.listed(now.entry_of.get(number, 0)) for note in pointer.notes)
        if not line.strip() or draft.has(line) or not (every_line or set(notes) & (newer or set()) - old.indexed):
            continue
        if every_line and notes and notes in sole and now.listed(number):  # the entry was written anew
            draft.replace(sole[notes], bare_line(old.lines[sole.pop(notes) - 1]), bare_line(line))
        else:
            draft.add(draft.last, line)
    return draft.data()


def whole(timeline: Timeline, version: Version) -> Edits:
    edits: Edits = {name: timeline.data(version, name) for name in version.files}
    if INDEX in edits:
        edits |= one(timeline, INDEX, version, timeline.store.edited({**edits, INDEX: timeline.store.index}))
    return edits


def one(timeline: Timeline, name: str, version: Version | None, store: Store | None = None) -> Edits:
    """As in `version`, else as it was before it last changed."""
    store = store or timeline.store
    different = (v for v in timeline.recorded() if v.files.get(name) not in (None, timeline.now.files.get(name)))
    version = version or next(different, None)
    if not version or name not in version.files:
        raise RetainError(
            f"History has no {'such' if version else 'other'} version of {name}. `retain memory log {name}` lists them."
        )
    data = timeline.data(version, name)
    if name == INDEX:
        return {name: _keeping_newer(data, store, every_line=False, newer=store.notes.keys() - version.files.keys())}
    if name in store.files or not is_note(name):
        return {name: data}
    now = Index(store.edited({name: data}))
    index, lines = mend.bring_back(now, {name} - now.indexed, [timeline.listing(version, store.files)])
    return {name: data, **({store.index_name: index} if lines else {})}


def undone(timeline: Timeline, step: Step) -> Edits:
    """The reverse of one step. What was written since stays."""
    edits: Edits = {}
    for name in (*step.added, *step.changed, *step.removed):
        before = timeline.data(step.old, name) if name in step.old.files else None
        if timeline.now.files.get(name) in (step.new.files.get(name), step.old.files.get(name)):
            edits[name] = before
        elif name in step.removed:
            raise RetainError(f"There is a new {name} now. Nothing was changed. Rename it, and try again.")
        elif name in timeline.now.files and (before is not None or name in (INDEX, RETIRED_INDEX)):
            data = _unapply(before or b"", timeline.data(step.new, name), timeline.store.files[name])
            edits[name] = _as_recorded(timeline, name, data)
    return edits


def _as_recorded(timeline: Timeline, name: str, data: bytes) -> bytes:
    """A recent version with the very same lines, if there is one: changes undone out of order lose their order."""
    ids = dict.fromkeys(version.files.get(name) for version in islice(timeline.recorded(), 50))
    return next((old for old in map(timeline.history.blob, ids) if _lines(old) == _lines(data)), data)


def _lines(data: bytes) -> list[str]:
    return sorted(filter(None, map(bare_line, decode(data).split("\n"))))


def _unapply(before: bytes, after: bytes, now: bytes) -> bytes:
    old, new = (decode(data).split("\n") for data in (before, after))
    draft = LineEditor(now)
    place = {}
    for block in SequenceMatcher(
        None, list(map(bare_line, new)), list(map(bare_line, draft.lines))
    ).get_matching_blocks():
        place.update({block.a + offset: block.b + offset + 1 for offset in range(block.size)})
    for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        for index in range(old_start, old_end) if kind != "equal" else ():
            if old[index].strip() and not draft.has(old[index]):
                draft.bring_back(old, index + 1)
        for index in range(new_start, new_end) if kind != "equal" else ():
            if index in place and (before or (new[index].strip("# ") and not new[index].startswith("#"))):
                draft.drop(place[index])
    return draft.data()
