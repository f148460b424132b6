"""The edits that bring retired notes back, whatever was retired or written since."""

from retain.base.markdown import front_matter
from retain.memory.edit import relink, reversal
from retain.memory.edit.reversal import Reversal
from retain.memory.history.snapshots import RETIRE, UNDO_RETIRE, Snapshot, from_record
from retain.memory.history.timeline import Timeline
from retain.memory.notes.resolve import Names
from retain.memory.notes.store import RETIRED, Edits, Store, decode, encode

_SOURCES = "merged_from"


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
