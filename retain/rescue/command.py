"""`retain memory rescue`: notes come back from transcripts."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NamedTuple

from retain.base import config
from retain.base.errors import RetainError
from retain.memory.change.change import Change
from retain.memory.history import recorder as recording
from retain.memory.history.snapshots import RESCUE
from retain.memory.history.timeline import Timeline
from retain.memory.index.parsed import Index
from retain.memory.notes.store import Store
from retain.memory.restore.command import require_a_folder
from retain.memory.stores import Stores
from retain.rescue import choice, replay
from retain.rescue.choice import Choice, Versions
from retain.rescue.transcripts import ByName, Transcripts
from retain.sessions.agent_folder import open_folder

Progress = Callable[[int], AbstractContextManager[Callable[[int], object]]]


class Rescue(NamedTuple):
    change: Change
    choice: Choice
    in_the_history: list[str]  # of the chosen notes, those that `restore` has byte for byte
    elsewhere: dict[Path, int]  # the other stores that lack notes which transcripts have, and how many
    transcripts: int
    problems: list[str]


def prepare(stores: Stores, path: Path, names: list[str], archive: Path | None, progress: Progress) -> Rescue:
    require_a_folder(path)
    folder = open_folder(stores.claude_dir, must_exist=False)
    if not folder.agent.has_managed_stores:
        folder = open_folder(stores.claude_dir, config.DEFAULT_POLICY, must_exist=False)
    transcripts = Transcripts(folder, archive)
    with progress(sum(file.size for file in transcripts.files)) as advance:
        seen = transcripts.sightings(path, advance)
    store, versions = stores.read(path), _versions(transcripts, seen.pop(path, {}))
    on_purpose, lost = _by_the_history(stores, store)
    chosen = choice.by_name(store, versions, names) if names else choice.of_what_is_missing(store, versions, on_purpose)
    change = Change(store, choice.edits(store, chosen, versions, stores.cap), RESCUE, subjects=list(chosen.chosen))
    elsewhere = {} if names else {other: _count_missing(stores, transcripts, other, seen[other]) for other in seen}
    return Rescue(
        change=change,
        choice=chosen,
        in_the_history=sorted(lost.intersection(chosen.chosen)),
        elsewhere={other: count for other, count in sorted(elsewhere.items(), key=lambda pair: -pair[1]) if count},
        transcripts=len(transcripts.files),
        problems=list(dict.fromkeys(transcripts.problems)),
    )


def _versions(transcripts: Transcripts, seen: ByName) -> Versions:
    return {name: replay.versions(sightings, transcripts.backup) for name, sightings in seen.items()}


def _by_the_history(stores: Stores, store: Store) -> tuple[set[str], set[str]]:
    """The files that were removed on purpose, and those that are lost and can be restored."""
    with recording.opened(stores.claude_dir) as recorder:
        head = recorder.head(store.path)
        if not head:
            return set(), set()
        lost = set(recorder.losses(Index(store)).lost)
        on_purpose = Timeline(recorder.history, head, store).removed_on_purpose() - lost
        return on_purpose, set() if recorder.history.has_met_damage else lost


def _count_missing(stores: Stores, transcripts: Transcripts, path: Path, seen: ByName) -> int:
    with suppress(RetainError):
        store = stores.read(path)
        if missing := {name: sightings for name, sightings in seen.items() if not store.files.get(name)}:
            on_purpose, _ = _by_the_history(stores, store)
            return len(choice.of_what_is_missing(store, _versions(transcripts, missing), on_purpose).chosen)
    return 0
