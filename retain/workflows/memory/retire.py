"""`retain memory retire`, and its undo."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from retain.agents.claude import paths, stores
from retain.errors import RetainError, UsageError
from retain.memory.edit import entry_format, open_items, restore, retire
from retain.memory.edit.open_items import OpenItem
from retain.memory.edit.retire import RETIRED_TITLE, Retirement
from retain.memory.history.recorder import Change
from retain.memory.history.timeline import Timeline
from retain.memory.index.parsed import Index
from retain.memory.notes.store import RETIRED, RETIRED_INDEX, Note, Store, encode
from retain.system import fs, units
from retain.workflows.memory.index import read_existing_store
from retain.workflows.memory.log import open_timeline
from retain.workflows.memory.stores import Stores

RETIRE, UNDO = "retire", "undo retire"
_SKILL = "SKILL.md"


class RetireRequest(NamedTuple):
    names: list[str]
    reason: str | None = None
    into: str | None = None
    lift_into: str | None = None
    to_skill: bool = False
    to_repo: Path | None = None


class Retiring(NamedTuple):
    changes: list[Change]  # one for each note, so that each can be undone alone
    live: list[OpenItem]
    outside: dict[Path, bytes]  # new files; in an undo, those to take away


def prepare(home: Stores, path: Path, request: RetireRequest) -> Retiring:
    moves = bool(request.into) + request.to_skill + bool(request.to_repo)
    if moves > 1:
        raise UsageError("Give only one of --into, --to-skill and --to-repo.")
    if not request.names or not (request.reason or moves):
        raise UsageError('Name the notes, and say why: retain memory retire NOTE --reason "shipped in 2.3"')
    store = read_existing_store(path)
    listing = Index(store)
    names = list(dict.fromkeys(_note(listing, name) for name in request.names))
    into, lift_into = (_note(listing, name) if name else None for name in (request.into, request.lift_into))
    if into in names or lift_into in names:
        raise UsageError("The note that takes the text must be one that stays. Name another.")
    live, today = open_items.find(listing, names), units.now().astimezone().date()
    job = Retiring([], live, {})
    for name in names:
        successor = into
        if target := _destination(home, store, name, request):
            if fs.exists(target) or target in job.outside:
                raise RetainError(f"{target} is already there, and is never overwritten. Choose another place.")
            job.outside[target], successor = exported(store.notes[name], target), str(target)
        # A merge carries the note's own text, so only the index's facts are left to lift.
        kinds = [open_items.FACT] + ([open_items.TODO, open_items.QUESTION, open_items.RULE] if lift_into else [])
        lifted = tuple(remain.text for remain in live if remain.note == name and remain.kind in kinds)
        reason = " ".join((request.reason or ("merged" if into else "moved")).split())
        edits = retire.edits(store, Retirement(name, today, reason, successor, bool(into), lift_into or into, lifted))
        job.changes.append(Change(store, edits, RETIRE, [name, *names]))
        store = store.edited(edits)
    return job


def _note(listing: Index, text: str) -> str:
    path = listing.names.inside(text) or text
    name = listing.names.file(path) or listing.names.stem(path)
    if name in listing.store.notes and name:
        return name
    if name and name.startswith(RETIRED):
        raise RetainError(f"{text} is retired already. `retain memory retire {text} --undo` brings it back.")
    likely = listing.names.likely(text)
    hint = f"Did you mean {units.some(likely, 3)}?" if likely else "`retain memory recall TEXT` finds one."
    raise RetainError(f"{listing.store.path} has no note '{text}'. {hint}")


def _destination(home: Stores, store: Store, name: str, request: RetireRequest) -> Path | None:
    if request.to_repo:
        target = fs.absolute(request.to_repo)
        target = target / Path(name).name if os.path.isdir(target) or len(request.names) > 1 else target
        if fs.real(target).is_relative_to(fs.real(store.path)):
            raise RetainError(f"{target} is inside the store. Give a path in the repository.")
        return target
    if not request.to_skill:
        return None
    # A project's procedure becomes that project's skill, where the project's folder is known.
    own = [str(paths.main_root(fs.real(Path.cwd())))] if home.store(None) == store.path else []
    project = next(filter(os.path.isdir, own or stores.project_paths(store.path.parent, home.projects)), None)
    skill = re.sub(r"[\W_]+", "-", Path(name).stem.lower()).strip("-")[:64] or "note"
    return (Path(project, ".claude") if project else home.claude_dir) / "skills" / skill / _SKILL


def exported(note: Note, target: Path) -> bytes:
    body = note.body.lstrip("\r\n")
    if target.name == _SKILL:
        description = note.description or entry_format.hook_for(note)
        return encode(retire.with_fields(f"\n{body}", {"name": target.parent.name, "description": description}))
    return encode(
        (f"# {entry_format.title(note)}\n\n" if not body.startswith("#") else "")
        + (f"{note.description}\n\n" if note.description else "")
        + body
    )


@contextmanager
def writing_outside(files: dict[Path, bytes]) -> Iterator[None]:
    """Write the new files and read them back. They go again if the store's part then fails."""
    written = {}
    try:
        for target, data in files.items():
            file = fs.extended(target)
            file.parent.mkdir(parents=True, exist_ok=True)
            fs.write_atomic(target, data, replace=False)
            written[target] = data
            with suppress(OSError):
                file.chmod(file.parent.stat().st_mode & 0o666)
            if file.read_bytes() != data:
                raise RetainError(f"{target} did not read back as it was written. The note stays. Check the disk.")
        yield
    except BaseException:
        take_away(written)
        raise


def take_away(files: dict[Path, bytes]) -> list[str]:
    """Only a file that is still as we wrote it. Returns warnings."""
    warnings = []
    for target, data in files.items():
        with suppress(FileNotFoundError):
            if fs.read_bytes(target, 64 * fs.MIB) != data:
                warnings.append(f"{target} was edited since, so it stays.")
                continue
            fs.unlink(target)
            if target.name == _SKILL and not os.listdir(fs.extended(target.parent)):
                fs.extended(target.parent).rmdir()
    return warnings


def prepare_undo(home: Stores, path: Path, names: list[str]) -> Retiring:
    """With no names, the notes of the last retirement that still stands."""
    job = Retiring([], [], {})
    with open_timeline(home, path) as line:
        wanted = {line.name(name).removeprefix(RETIRED) for name in names}
        for step in line.steps():
            meta = step.new.snapshot.meta if step.new.snapshot else None
            if not meta or meta.reason != RETIRE or RETIRED + meta.subjects[0] not in line.store.files:
                continue
            name, wanted = meta.subjects[0], wanted or {n for n in meta.subjects if RETIRED + n in line.store.files}
            if name not in wanted:
                continue
            edits = restore.undone(line, step)
            if edits.get(RETIRED_INDEX) == RETIRED_TITLE:
                edits[RETIRED_INDEX] = None
            successor = Path(Note(name, line.data(step.new, RETIRED + name)).fields.get("successor", ""))
            if successor.is_absolute():
                job.outside[successor] = exported(Note(name, line.data(step.old, name)), successor)
            job.changes.append(Change(line.store, edits, UNDO, [name]))
            line = Timeline(line.history, line.head, line.store.edited(edits))
            wanted.discard(name)
            if not wanted:
                return job
    raise RetainError(
        f"History has no retirement of {units.some(sorted(wanted)) or 'a note'} that still stands. "
        f"A note in {path / RETIRED} can also be moved back by hand; then run `retain memory index`."
    )
