"""Setting right a run that was killed. The caller holds the locks, so no such run is still going."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from retain import fs, machine, units
from retain.archive import blobs, journal, manifest, removal, restore
from retain.archive.manifest import Entry
from retain.archive.runs import Archive, Run, is_stillborn
from retain.classify.policy import LOG, TRANSCRIPT
from retain.classify.tree import Tree
from retain.errors import RetainError, cause


def settle_all(archive: Archive, tree: Tree) -> list[str]:
    """Settle this machine's unfinished runs of this folder. Returns a line about each."""
    said = []
    mine = machine.machine_id()
    discard_temporary(fs.extended(archive.root), deep=False)
    for folder in archive.run_folders():
        try:
            if folder.name[-8:-4] != mine[:4]:
                continue
            if is_stillborn(folder):
                discard_temporary(folder)
                folder.rmdir()
            elif _is_unfinished(folder):
                run = Run.open(folder / manifest.NAME)
                if (run.manifest.machine, run.manifest.claude_dir) == (mine, str(tree.root)) and run.manifest.intact:
                    _settle(run, tree)
                    moved = units.count(len(run.manifest.moved), "file")
                    said.append(f"Run {run.id} was cut short. Its manifest now lists the {moved} that it moved.")
        except RetainError as error:
            said.append(str(error))
        except OSError as error:
            said.append(f"Run {folder.name} was cut short, and cannot be closed yet: {cause(error)}. Undo still works.")
    return said


def _is_unfinished(folder: Path) -> bool:
    """From the manifest's first lines, so that an apply does not slow down as the archive grows."""
    with suppress(OSError), fs.open_regular(folder / manifest.NAME) as file:
        return b'"running"' in file.read(256)
    return False


def discard_temporary(folder: Path, *, deep: bool = True) -> None:
    for top, _, files in os.walk(folder):
        for name in filter(fs.TEMPORARY.fullmatch, files):
            fs.discard(os.path.join(top, name))
        if not deep:
            return


def _settle(run: Run, tree: Tree) -> None:
    discard_temporary(run.folder)
    records = list(run.journal.records())
    removed = {path for record in records if record.step == journal.REMOVED for path in record.names}
    sessions: dict[str, list[Entry]] = defaultdict(list)
    for entry in run.manifest.moved:
        sessions[entry.key].append(entry)
    moved = set()
    for key, entries in sessions.items():
        gone = [e for e in entries if e.path in removed or not os.path.lexists(tree.at(e.path))]
        if len(gone) < len(entries) and entries[-1].role in (TRANSCRIPT, LOG):
            moved.update(restore.roll_back(run, gone, tree))
        else:
            moved.update(entry.path for entry in gone)
            removal.remove_empty_folders(tree, key, [entry.path for entry in gone])
    files = [replace(entry, outcome="moved" if entry.path in moved else "copied") for entry in run.manifest.files]
    listed = {entry.path for entry in files}
    intents = [record for record in records if record.step == journal.INTENT]
    files += filter(None, (_adopted(run, e) for record in intents for e in record.files if e.path not in listed))
    keys = {entry.key for entry in files}
    known = {s.id: s for s in [*(s for record in intents for s in record.sessions), *run.manifest.sessions]}
    freed = sum(e.size * (e.path in moved) - e.stored_size * run.manifest.same_volume for e in files)
    run.save(
        replace(
            run.manifest,
            state="interrupted",
            finished=units.now(),
            files=files,
            sessions=[session for key, session in known.items() if key in keys],
            freed_bytes=max(0, freed),
        )
    )


def _adopted(run: Run, entry: Entry) -> Entry | None:
    """A copy that got its name, and so was verified, but did not reach the journal. Its source was never unlinked."""
    try:
        sha256 = blobs.sha256_of(run.read(entry, check=False))
        return replace(entry, sha256=sha256, stored_size=run.stored(entry).stat().st_size)
    except OSError:
        return None
