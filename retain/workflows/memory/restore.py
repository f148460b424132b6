"""`retain memory restore`, and its undo."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from retain.errors import ArchiveAbsentError, RetainError, UsageError
from retain.memory.change.change import Change
from retain.memory.edit import restore, reversal, take_back
from retain.memory.edit.restore import Restoration
from retain.memory.history import losses
from retain.memory.history import recorder as recording
from retain.memory.history.losses import Since
from retain.memory.history.repository import DamagedHistoryError, History
from retain.memory.history.snapshots import RESCUE, RESTORE, UNDO_RESTORE, Snapshot
from retain.memory.history.timeline import Timeline
from retain.memory.index.parsed import Index
from retain.memory.notes import store as storage
from retain.memory.notes.store import INDEX, Store
from retain.system import fs, recorded_paths, shell, units
from retain.system.printable import printable
from retain.workflows.memory import upkeep
from retain.workflows.memory.reading import open_timeline
from retain.workflows.memory.stores import Stores

_SNAPSHOT_ID = re.compile("[0-9a-f]{7,40}")  # such as `3fa9c01b2e`; a shorter word, such as `face`, is taken for a note


class RestoreRequest(NamedTuple):
    note: str | None
    at: str | None
    session: str | None = None


class Prepared(NamedTuple):
    change: Change
    remarks: list[str]  # about what stays as it is
    problems: list[str]  # about what cannot come back


def prepare(stores: Stores, path: Path, request: RestoreRequest, archive: Path | None) -> Prepared:
    require_a_folder(path)
    if request.session and (request.note or request.at or archive):
        raise UsageError("--session takes back all of one session's changes, and takes no note, time or archive.")
    if archive:
        return _from_mirror(stores, stores.read(path), request, fs.real(archive))
    with open_timeline(stores, path) as timeline, recording.opened(stores.claude_dir, agent=stores.agent) as recorder:
        if request.session:
            reverse = take_back.of_session(timeline, request.session)
            return Prepared(Change(timeline.store, reverse.edits, RESTORE), reverse.warnings(path), [])
        lost = recorder.losses(Index(timeline.store))
        return _prepared(stores, timeline, request, list(lost.gone), lost.gutted)


def require_a_folder(path: Path) -> None:
    if fs.exists(path) and not fs.is_folder(path):
        raise RetainError(
            f"{printable(path)} is a broken link, or a file. Connect its drive, or remove it and restore again."
        )


def mend_the_history_first(stores: Stores, path: Path) -> list[str]:
    """Returns remarks on what was mended. What cannot be mended matters only if the restore needs it."""
    with recording.opened(stores.claude_dir, agent=stores.agent) as recorder:
        head = recorder.head(path, search=True)
        return upkeep.look_after(recorder, [path], deep=False, found=head).remarks if head else []


def prepare_undo(stores: Stores, path: Path, request: RestoreRequest) -> Prepared:
    """The reverse of the last restore or rescue that has not been undone."""
    if any(request):
        raise UsageError("--undo reverses the last restore, and takes no note or time.")
    with open_timeline(stores, path) as timeline:
        undo = reversal.undo_last(timeline, lambda step: step.reason in (RESTORE, RESCUE), UNDO_RESTORE)
    if not undo:
        raise RetainError(f"There is no restore of {printable(path)} to undo.")
    return Prepared(*undo, problems=[])


def _prepared(stores: Stores, timeline: Timeline, request: RestoreRequest, gone: list[str], gutted: Since) -> Prepared:
    note, at = request.note, request.at
    if note and not at and _names_a_snapshot(timeline, note):
        note, at = None, note
    version = timeline.at(at) if at else None
    store, result = timeline.store, Restoration(timeline)
    if note:
        name = timeline.name(note)
        try:
            result.edits = restore.one(timeline, name, version or restore.whole_version(timeline, name, gutted))
        except DamagedHistoryError:
            result.damaged.append(name)
    elif version:
        result = restore.whole(timeline, version)
    else:
        result = restore.lost(timeline, gone, gutted)
        for name in [name for name in result.edits if _is_there_in_another_spelling(store, name)]:
            del result.edits[name]
    # Where the volume ignores letter case, an old version of a file takes the name that the file has today.
    change = Change(store, {storage.spelling(store.path, name): data for name, data in result.edits.items()}, RESTORE)
    if not result.damaged:
        return Prepared(change, [], [])
    rescue = stores.rescue_advice(" Transcripts may have it", store.path, result.damaged[:5])
    problem = (
        f"The history's text of {printable(units.some(result.damaged))} is damaged. `retain memory log NOTE` lists the "
        f"other versions.{rescue}"
    )
    if not change.effective:
        raise RetainError(f"Nothing was restored. {problem}")
    return Prepared(change, [], [problem])


def _names_a_snapshot(timeline: Timeline, word: str) -> bool:
    return bool(_SNAPSHOT_ID.fullmatch(word)) and f"{word}.md" not in timeline.now.files


def _is_there_in_another_spelling(store: Store, name: str) -> bool:
    """Such a note was renamed, and is not missing. The index gets its old lines back under either name."""
    spelled = storage.spelling(store.path, name)
    return name != INDEX and spelled != name and spelled in store.files


def store_meant(stores: Stores, given: Path, archive: Path) -> Path:
    """A store may be named by the path that it had on another machine. That path is never written to."""
    for _, head, places in _mirrored_stores(stores, fs.real(archive)):
        recorded = head.meta.store
        is_the_given_path = recorded_paths.below(recorded, recorded_paths.typed(str(given))) == ()
        are_instructions = recorded == head.meta.claude_dir
        if is_the_given_path and not are_instructions:
            if places:
                return places[0]
            if not fs.is_folder(given.parent):
                raise RetainError(
                    f"{printable(recorded)} has no place on this machine. Give it one:\n"
                    f"  {shell.command('retain', 'recover', '--from', archive, '--map', f'{recorded}=FOLDER')}"
                )
    return given


def _from_mirror(stores: Stores, store: Store, request: RestoreRequest, archive: Path) -> Prepared:
    """From the first mirror of this store that has something to give: this machine's, and then the others'."""
    if not fs.is_folder(archive):
        raise ArchiveAbsentError(f"Archive {printable(archive)} is not there. Connect the drive.")
    other_stores: set[str] = set()
    nothing_to_do: Prepared | None = None
    first_error: RetainError | None = None
    for history, head, places in _mirrored_stores(stores, archive):
        if store.path not in places and not _is_same_store(head.meta.store, store.path):
            other_stores |= {str(place) for place in places or [Path(head.meta.store)] if place != stores.claude_dir}
            continue
        timeline = Timeline(history, head, store)
        try:
            prepared = _prepared(stores, timeline, request, _lacking(timeline, head), _gutted(timeline, head))
        except RetainError as error:
            first_error = first_error or error
            continue
        if prepared.change.effective:
            return prepared
        nothing_to_do = prepared
    if nothing_to_do:
        return nothing_to_do
    if first_error:
        raise first_error
    listed = "".join(f"\n  {printable(name)}" for name in sorted(other_stores))
    raise RetainError(
        f"{printable(archive)} has no mirror of {printable(store.path)}. Name a store with --store. "
        f"It has:{listed or ' none; a scheduled run makes the mirror.'}"
    )


def _mirrored_stores(stores: Stores, archive: Path) -> Iterator[tuple[History, Snapshot, list[Path]]]:
    """The newest snapshot of each branch, with the places of its store here. `archive` may be one mirror."""
    from retain.workflows.moving import origins  # late, since only --from needs the archive's code

    for origin, mapping in origins.with_mappings(stores, archive):
        assert origin.mirror
        with closing(History(origin.mirror)) as history:
            for head in reversed(origin.every_head):
                yield history, head, origins.stores_for(head.meta.store, origin, mapping, stores)


def _is_same_store(recorded: str, store: Path) -> bool:
    """The user may keep the project where it was, or restore into a Claude folder of their choice."""
    return recorded_paths.parsed(recorded).parts[-2:] == store.parts[-2:]


def _lacking(timeline: Timeline, head: Snapshot) -> list[str]:
    """The files that a mirror has and the store lacks, and those that the mirror knows as lost."""
    mirrored = timeline.history.files(head)
    absent = [name for name in mirrored if name not in timeline.now.files and losses.has_text(mirrored, name)]
    return absent + [name for name in losses.recorded(head.meta, units.now()).gone if name not in timeline.store.files]


def _gutted(timeline: Timeline, head: Snapshot) -> Since:
    """Those that a mirror knows as gutted, and that have not changed since."""
    gutted, mirrored = losses.recorded(head.meta, units.now()).gutted, timeline.history.files(head)
    return {name: since for name, since in gutted.items() if timeline.now.files.get(name) in (None, mirrored.get(name))}
