"""Taking a move back, from wherever it stands. An undo, a fault and a kill all end here. Each step can be repeated."""

import os
from contextlib import suppress
from pathlib import Path

from retain.archive import contents, lookup
from retain.archive.locking import exclusive
from retain.base import config, fs, shell, state, units
from retain.base.errors import LockedError, RetainError, cause
from retain.base.printable import printable
from retain.base.state import Move
from retain.memory.change import locking
from retain.memory.edit import reversal
from retain.memory.edit.line_editor import LineEditor
from retain.memory.edit.reversal import Reversal
from retain.memory.history import recorder as recording
from retain.memory.history.recorder import Recorder
from retain.memory.history.snapshots import MOVE, UNDO_MOVE
from retain.memory.history.timeline import Step, Timeline
from retain.memory.index.parsed import Index
from retain.memory.notes.store import Edits, Store
from retain.relocate import arrival, record
from retain.relocate.record import MoveRecord
from retain.sessions import last_seen
from retain.sessions.agent_folder import AgentFolder, note_sessions, open_folder


def repair_interrupted() -> list[str]:
    """Take back a move that was cut short, and say so. One that is still under way is left alone."""
    try:
        with suppress(LockedError), exclusive(None):
            return repair_under_lock()
    except (RetainError, OSError) as error:
        return [
            f"A move was cut short, and retain cannot take it back now: {cause(error).rstrip('.')}. Nothing is lost."
        ]
    return []


def repair_under_lock() -> list[str]:
    if not os.path.exists(record.under_way()):
        return []
    begun = record.read(record.under_way())
    folder = open_folder(Path(begun.claude_dir), config.DEFAULT_POLICY)
    warnings = take_back(folder, begun)
    again = shell.command("retain", "move", begun.move.old, begun.move.new)
    return [f"A move, or its undo, was cut short. All is now under the old name. To move it:\n  {again}", *warnings]


def take_back(folder: AgentFolder, begun: MoveRecord) -> list[str]:
    """The caller holds the lock of runs. Returns warnings."""
    projects, warnings = folder.tree.projects, []
    with recording.opened(folder.root) as recorder, locking.locked(recorder.history, lambda notice: None):
        # The old stores are filled before the new ones are emptied, so that the notes are always in one of them.
        for path in [*begun.sources, *begun.targets]:
            warnings += _reverse_in(recorder, Path(path), begun.id)
    for renames in begun.renames:
        for taken in record.move_files_back(projects, renames):
            warnings.append(f"There is a new {printable(taken)}, so the file of that name in {renames.target} stays.")
    for store in map(Path, begun.targets):
        fs.remove_if_empty(store)
        fs.remove_if_empty(store.parent)
    for renames in begun.renames:
        fs.remove_if_empty(projects / renames.target)
    way_back = _way_back(folder, begun)
    with state.editing() as known:
        remembered = known.of(folder.root)
        staying = [move for move in remembered.moves or [] if move != begun.move]
        remembered.set_moves(staying + way_back if begun.move in (remembered.moves or []) else staying)
        remembered.projects = [path for path in remembered.projects if path not in begun.new_projects]
    renew_last_seen(folder)
    fs.unlink(record.under_way())
    fs.sync_folder(record.under_way().parent)
    return warnings


def _way_back(folder: AgentFolder, begun: MoveRecord) -> list[Move]:
    """What was archived under the new name belongs under the old one again, unless the new one was a project before."""
    move = begun.move
    if move.new not in begun.new_projects:
        return []
    held = contents.of_archives(lookup.reachable(folder), [])
    return [Move(move.new, move.old, units.now())] if any(each.made > move.at for each in held.holders) else []


def renew_last_seen(folder: AgentFolder) -> None:
    """So that no session passes for vanished."""
    if last_seen.exists(folder.root):
        note_sessions(folder, folder.survey())


def _reverse_in(recorder: Recorder, path: Path, id: str) -> list[str]:
    """A store may have gained the notes of several others, each in a step of its own."""
    warnings: list[str] = []
    while True:
        timeline = Timeline(recorder.history, recorder.head(path), recorder.read(path))
        undo = reversal.undo_last(
            timeline, lambda step: step.reason == MOVE, UNDO_MOVE, subjects=[id], reversal_of=_reversal_of_move
        )
        if not undo:
            return warnings
        change, staying = undo
        warnings += staying
        if not change.effective:
            return warnings
        warnings += arrival.write(recorder, change)


def _reversal_of_move(timeline: Timeline, step: Step) -> Reversal:
    """Notes that left are merged back in, since the store may have new ones by now."""
    store = timeline.store
    if step.removed:
        files = {name: timeline.data(step.old, name) for name in step.removed}
        return Reversal(arrival.merge(store, Store(store.path, files)).edits, [], [])
    reverse = reversal.of_step(timeline, step)
    return reverse._replace(edits=reverse.edits | _pointers_of(reverse.kept, store, store.edited(reverse.edits)))


def _pointers_of(kept: list[str], now: Store, undone: Store) -> Edits:
    """A note that stays keeps its line in the index."""
    index, editor = Index(now), LineEditor(undone.index)
    unlisted = set(kept) - Index(undone).indexed
    for number, pointers in index.by_line.items():
        if any(unlisted.intersection(pointer.notes) for pointer in pointers):
            editor.append(index.lines[number - 1])
    return {now.index_name: editor.data()} if editor.data() != undone.index else {}
