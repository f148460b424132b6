"""What a restore writes. It keeps the notes written since, and their lines in the index."""

from collections.abc import Iterable
from contextlib import suppress

from retain.base import fs, shell, units
from retain.base.errors import RetainError
from retain.base.printable import printable
from retain.memory.edit import mend, reversal
from retain.memory.edit.line_editor import LineEditor, bare_line
from retain.memory.edit.reversal import Reversal
from retain.memory.history.losses import Since, before_the_loss, has_gained_text, has_text, losable_text
from retain.memory.history.repository import DamagedHistoryError
from retain.memory.history.snapshots import ACCEPT, SESSION_START, Snapshot
from retain.memory.history.timeline import Step, Timeline, Version
from retain.memory.index.parsed import Index
from retain.memory.notes.store import INDEX, PASSED_OVER, Edits, Store, decode, is_note


class RestoreEdits:
    """Edits in the making. A file whose text is damaged in the history costs only that file."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self.edits: Edits = {}
        self.damaged: list[str] = []

    def take(self, version: Version, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.edits and name not in self.damaged and not self._is_passed_over(name):
                try:
                    self.edits[name] = self._timeline.data(version, name)
                except DamagedHistoryError:
                    self.damaged.append(name)

    def _is_passed_over(self, name: str) -> bool:
        unread = self._timeline.store.unread
        return any(unread.get(place) == PASSED_OVER for place in (name, *(f"{top}/" for top in fs.folders_of(name))))


def lost(timeline: Timeline, gone: Iterable[str], gutted: Since) -> RestoreEdits:
    """The files that vanished or were gutted, each as it last was whole, and all else that went with them.

    If none is named, these are the files that vanished last, however long ago.
    """
    result, store = RestoreEdits(timeline), timeline.store
    wanted = set(gone) if gone or gutted else _vanished_last(timeline)
    oldest = None  # of the versions that gave a file
    for name, version in _whole_versions(timeline, timeline.head, gutted).items():
        result.take(version, [name])
    if INDEX in result.edits:
        result.edits[INDEX] = with_all_of_todays_lines(result.edits[INDEX] or b"", Index(store))
    for version in timeline.recorded():
        if not wanted:
            break
        found = {name for name in wanted if has_text(version.files, name)}
        if not found:
            continue
        assert version.snapshot
        gutted_first = {name: since for name, since in (version.snapshot.meta.gutted or {}).items() if name in found}
        for name, whole_version in _whole_versions(timeline, version.snapshot, gutted_first).items():
            with suppress(DamagedHistoryError):
                first, last = (losable_text(name, timeline.data(each, name)) for each in (whole_version, version))
                if not has_gained_text(first, last):
                    result.take(whole_version, [name])
        # Pictures and the like raise no alarm, but they come back with the notes.
        attachments = [name for name in version.files if name not in timeline.now.files and not store.is_watched(name)]
        result.take(version, (*found, *attachments))
        wanted -= found
        oldest = version
    edits = result.edits
    if oldest and INDEX not in edits and store.has_an_index:
        edits[INDEX] = _index_with(timeline, oldest, store.edited(edits), set(filter(is_note, edits)))
    if not edits.get(INDEX):
        edits.pop(INDEX, None)
    return result


def whole(timeline: Timeline, version: Version) -> RestoreEdits:
    """Every file as it was in a version."""
    result = RestoreEdits(timeline)
    result.take(version, version.files)
    if INDEX in result.edits and timeline.store.has_an_index:
        with_todays_index = timeline.store.edited({**result.edits, INDEX: timeline.store.index})
        result.edits[INDEX] = _earlier_index(timeline, version, with_todays_index)
    return result


def whole_version(timeline: Timeline, name: str, since: Since) -> Version | None:
    """If the file is among these gutted ones, the version that has all its text."""
    return _whole_versions(timeline, timeline.head, {name: since[name]}).get(name) if name in since else None


def _whole_versions(timeline: Timeline, newest: Snapshot | None, gutted: Since) -> dict[str, Version]:
    found = before_the_loss(timeline.history, newest, gutted) if newest and gutted else {}
    versions = {name: Version(timeline.history, snapshot) for name, snapshot in found.items()}
    return {name: version for name, version in versions.items() if version.id_of(name)}


def one(timeline: Timeline, name: str, version: Version | None) -> Edits:
    """One file as it was in `version`, or else before it last changed. A note that was gone gets its line back."""
    store = timeline.store
    if version is None:
        not_earlier = (None, timeline.now.id_of(name))
        version = next((old for old in timeline.recorded() if old.id_of(name) not in not_earlier), None)
    if not version or name not in version.files:
        which = "such" if version else "other"
        command = shell.command("retain", "memory", "log", *shell.operands(name))
        raise RetainError(
            f"History has no {which} version of {printable(name)}. `{command}` lists them, "
            "and `retain memory rescue NOTE` looks for one in transcripts."
        )
    if name == INDEX and store.has_an_index:
        return {INDEX: _earlier_index(timeline, version, store)}
    edits: Edits = {name: timeline.data(version, name)}
    if name in store.files or not is_note(name) or not store.has_an_index:
        return edits
    index = Index(store.edited(edits))
    data, brought_back = mend.bring_back(index, {name} - index.indexed, [timeline.index_in(version, store.files)])
    if brought_back:
        edits[store.index_name] = data
    return edits


def _vanished_last(timeline: Timeline) -> set[str]:
    """The newest losses that are not back. Those that the user has accepted are left alone."""
    on_purpose = timeline.removed_on_purpose()
    for snapshot in timeline.history.walk(timeline.head):
        if snapshot.meta.reason == ACCEPT:
            break
        if still_gone := {name for name in snapshot.meta.gone if not has_text(timeline.now.files, name)} - on_purpose:
            return still_gone
    return set()


def _index_with(timeline: Timeline, version: Version, store: Store, notes: set[str]) -> bytes:
    """Today's index, with the lines that these notes had in `version`."""
    now, old = Index(store), timeline.index_in(version, store.files)
    # An index that has under half of its old pointers was begun anew, and the old one is the better frame.
    was_begun_anew = len(now.indexed & old.indexed) * 2 < len(old.indexed)
    if was_begun_anew:
        return with_all_of_todays_lines(old.store.index, now)
    data, _ = mend.bring_back(now, (old.indexed - now.indexed) & notes, [old])
    return old.store.index if _sorted_lines(data) == _sorted_lines(old.store.index) else data


def _sorted_lines(data: bytes) -> list[str]:
    """For comparing two texts without regard to the order of their lines, to blank lines or to line ends."""
    return sorted(filter(None, map(bare_line, decode(data).split("\n"))))


def _earlier_index(timeline: Timeline, version: Version, store: Store) -> bytes:
    """The index of a version, with today's entries of the notes that were written since."""
    data = timeline.data(version, INDEX)
    now, old = Index(store), Index(store.edited({store.index_name: data}))
    newer = store.notes.keys() - version.files.keys() - old.indexed
    editor = LineEditor(data, like=store.index)
    for number, line in enumerate(now.lines, 1):
        if newer.intersection(_notes_of_entry(now, number)) and not editor.has(line):
            editor.add(editor.last, line)
    return editor.data()


def with_all_of_todays_lines(data: bytes, now: Index) -> bytes:
    """An earlier index with each line of today's. An entry that was written anew takes the place of its old line."""
    old = Index(now.store.edited({now.store.index_name: data}))
    own_lines = {old.listed(number)[0].notes: number for number in old.by_line if len(old.listed(number)) == 1}
    editor = LineEditor(data, like=now.store.index)
    for number, line in enumerate(now.lines, 1):
        if not line.strip() or editor.has(line):
            continue
        notes = _notes_of_entry(now, number)
        if notes and notes in own_lines and now.listed(number):
            old_number = own_lines.pop(notes)
            editor.replace(old_number, bare_line(old.lines[old_number - 1]), bare_line(line))
        else:
            editor.add(editor.last, line)
    return editor.data()


def _notes_of_entry(index: Index, number: int) -> tuple[str, ...]:
    """The notes of the entry that a line is, or is indented under."""
    entry = index.entry_of.get(number, 0)
    return tuple(note for pointer in index.listed(entry) for note in pointer.notes)


# The edits that take back what one session did to a store, and keep what was done since.


def of_session(timeline: Timeline, start_of_id: str) -> Reversal:
    store, result = timeline.store, Reversal({}, [], [])
    for step in _steps_of(timeline, start_of_id.strip().lower()):
        before, after = (reversal.contents(timeline, version, step.touched) for version in (step.old, step.new))
        # A note that this session removed, and that another has written anew, stays as it is now.
        anew = [name for name in step.removed if store.files.get(name) not in (None, before[name])]
        reverse = reversal.reverse(store, {name: before[name] for name in before if name not in anew}, after)
        store = store.edited(reverse.edits)
        result.edits.update(reverse.edits)
        result.kept.extend(name for name in reverse.kept + anew if name not in result.kept)
        result.contested.extend(name for name in reverse.contested if name not in result.contested)
    if store.index_name in result.edits:  # a note that stays keeps its line
        index = Index(store)
        result.edits[store.index_name], _ = mend.bring_back(
            index, set(result.kept) - index.indexed, [Index(timeline.store)]
        )
    return result


def _steps_of(timeline: Timeline, start_of_id: str) -> list[Step]:
    """Newest first. What a session finds at its start was done before it."""
    by_session: dict[str, list[Step]] = {}
    for step in timeline.steps():
        session = (step.new.snapshot.meta.session or "").lower() if step.new.snapshot else ""
        is_its_own = step.reason != SESSION_START and step.old.snapshot is not None
        if start_of_id and session.startswith(start_of_id) and is_its_own:
            by_session.setdefault(session, []).append(step)
    if start_of_id in by_session:
        return by_session[start_of_id]
    if len(by_session) > 1:
        raise RetainError(f"That fits the sessions {printable(units.some(list(by_session), 3))}. Give more of the id.")
    if not by_session:
        raise RetainError(
            f"No change to {printable(timeline.store.path)} was recorded in a session '{printable(start_of_id)}'. "
            "`retain memory log` names the sessions."
        )
    return next(iter(by_session.values()))
