"""`retain memory split`, and its undo."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from retain.agents.claude.paths import INDEX
from retain.errors import RetainError
from retain.memory.history import recorder
from retain.memory.history.recorder import Change, StaleError
from retain.memory.notes import store as storage
from retain.memory.split import grouping, in_store, locations, outside_files, undo_record
from retain.memory.split.compose import Composer, Layout, relative
from retain.memory.split.outside_files import Files
from retain.memory.split.undo_record import SplitRecord, digest
from retain.system import formats, fs, locks, shell, units
from retain.text.markdown.outline import Outline, Section
from retain.workflows.memory.snapshot import write_changes
from retain.workflows.memory.stores import Stores, identity

_MOST_SUCCESSORS = 1000


class Split(NamedTuple):
    file: Path
    store: Path | None
    original: bytes
    level: int
    groups: dict[Path, list[Section]]
    staying: list[Section]
    layout: Layout
    warnings: list[str]


class Undo(NamedTuple):
    file: Path
    store: Path | None
    path: Path  # of the record
    record: SplitRecord
    found: Files
    edits: Files
    kept: list[Path]
    warnings: list[str]


def undo_command(file: Path) -> str:
    return shell.command("retain", "memory", "split", file, "--undo")


def prepare(home: Stores, given: Path, level: int | None, groups_file: Path | None, into: Path | None) -> Split:
    file, store = _locate(home, given)
    outline = Outline(locations.read_original(file))
    _refuse_if_unfinished(file, outline.text)
    level = level or outline.default_level()
    sections = _sections(file, outline, level)
    folder = _destination(home, file, store, fs.absolute(into) if into else fs.absolute(given).parent, bool(into))
    existing = os.listdir(fs.extended(folder)) if fs.is_folder(folder) else []
    if groups_file:
        named = grouping.from_file(groups_file, outline, sections, existing)
    elif len(sections) <= _MOST_SUCCESSORS:
        named = grouping.by_heading(sections, file.stem, existing)
    else:
        raise RetainError(f"{file} would give {len(sections):,} successors. Use a smaller --level, or --groups.")
    groups = {folder / name: group for name, group in named.items()}
    composer = Composer(outline, file, sections, groups)
    if broken := composer.broken_links():
        raise RetainError(
            f"Sections move verbatim, so these relative links would not work from {folder}: {units.some(broken)}. "
            "Leave out --into, make the links absolute, or keep their sections in the router with --groups."
        )
    root = locations.loaded_root(fs.absolute(given).parent, home.claude_dir)
    if store:
        layout = in_store.layout(composer, storage.read(store), file, home.settings)
    else:
        layout = composer.layout([locations.whereabouts(folder, root, home.claude_dir)] if root else [])
    moved = {section for group in groups.values() for section in group}
    warnings = locations.cautions(file, root, "".join(outline.between(s.start, s.end) for s in sorted(moved)))
    staying = [section for section in sections if section not in moved]
    return Split(file, store, outline.text.encode(), level, groups, staying, layout, warnings)


def _locate(home: Stores, given: Path) -> tuple[Path, Path | None]:
    """The file and its store. A link to a note from outside its store stands for the note."""
    places = dict.fromkeys((identity(given), fs.real(given)))
    return next(((file, store) for file in places if (store := _store_of(home, file.parent))), (identity(given), None))


def _store_of(home: Stores, folder: Path) -> Path | None:
    stores = home.every_store()
    with suppress(RetainError):
        stores.append(home.store(None))
    known = {fs.real(store): store for store in reversed(stores)}
    for place in (folder, *folder.parents):
        is_named_so = place.name == "memory" or place.parent.name.startswith("agent-memory")
        if place in known or (is_named_so and os.path.isfile(fs.extended(place / INDEX))):
            return known.get(place, place)
    return None


def _refuse_if_unfinished(file: Path, text: str) -> None:
    if (path := undo_record.newest(file)) and undo_record.read(path).original == text:
        raise RetainError(
            f"A split of {file}, or its undo, stopped midway. Set that right first:\n  {undo_command(file)}"
        )


def _sections(file: Path, outline: Outline, level: int) -> list[Section]:
    sections = outline.sections(level)
    if len(sections) > 1:
        return sections
    if deeper := next((other for other in range(level, 7) if len(outline.sections(other)) > 1), None):
        raise RetainError(f"{file} has fewer than two sections at level {level}. Try --level {deeper}.")
    if undo_record.newest(file):
        raise RetainError(f"{file} is split already. To split it another way, first run:\n  {undo_command(file)}")
    raise RetainError(f"{file} has too few headings to split by. Give each part one, such as `## Deploy`.")


def _destination(home: Stores, file: Path, store: Path | None, wanted: Path, is_chosen: bool) -> Path:
    folder = fs.real(wanted) if is_chosen else file.parent
    if root := locations.loaded_root(wanted, home.claude_dir):
        command = shell.command("retain", "memory", "split", file, "--into", root.parent / "reference" / file.stem)
        raise RetainError(
            f"The client loads or lists each Markdown file in {root}, and would do so with each successor. "
            f"Put them elsewhere:\n  {command}"
        )
    nearest = next((place for place in (folder, *folder.parents) if fs.exists(place)), folder)
    if not fs.is_folder(nearest) or folder.drive != file.drive:
        raise RetainError(f"{nearest} is not a folder on the file's drive. Give --into another.")
    if is_chosen and _store_of(home, folder) != store:
        raise RetainError("A split cannot carry text into or out of a store. Give --into another folder.")
    return folder


def carry_out(home: Stores, split: Split) -> Path:
    """Returns the record's path. The record is written first and the router last."""
    file, files = split.file, split.layout.files
    before: Files = {**dict.fromkeys(files), file: split.original}
    with locks.hold(locks.own("split")):
        outside_files.refuse_if_changed(before)
        record = _record(split)
        path = undo_record.add(file, record)
        try:
            _write(home, split.store, before, dict(files), "split", record.mode)
        except RetainError as error:
            if not any(outside_files.content(name) == data for name, data in files.items()):
                _forget(file, path, record)
                raise
            if not isinstance(error, StaleError):  # else the store's own reading back failed, and so will ours
                raise RetainError(f"{error}\nTo remove what was written:\n  {undo_command(file)}") from None
        found = {name: outside_files.content(name) for name in files}
        if found != files or split.layout.rejoined(found) != split.original:
            raise _put_back(home, split, path, record, found)
    return path


def _record(split: Split) -> SplitRecord:
    base, files, folder = split.file.parent, split.layout.files, next(iter(split.groups)).parent
    return SplitRecord(
        version=formats.VERSION,
        at=units.now(),
        file=os.fsencode(split.file).decode(errors="replace"),
        mode=stat.S_IMODE(fs.extended(split.file).stat().st_mode),
        router=digest(files[split.file]),
        successors={relative(name, base): digest(files[name]) for name in split.groups},
        new_folders=[relative(place, base) for place in (folder, *folder.parents) if not fs.exists(place)],
        original_digest=digest(split.original),
        original=split.original.decode(),
    )


def _put_back(home: Stores, split: Split, path: Path, record: SplitRecord, found: Files) -> RetainError:
    """What read back differently may be another program's work, so it is set aside and not discarded."""
    differing = [name for name, data in split.layout.files.items() if found[name] != data]
    aside = path.parent / f"read-back-{record.at:%Y%m%dT%H%M%S%f}"
    aside.mkdir(0o700)
    for name in differing:
        fs.write_atomic(aside / name.name, found[name] or b"")
    _write(home, split.store, found, {split.file: split.original, **dict.fromkeys(split.groups)}, "undo split", None)
    _confirm(split.file, record)
    _forget(split.file, path, record)
    return RetainError(
        f"On reading back, {units.some([name.name for name in differing]) or 'a section'} differed, so {split.file} "
        f"is as it was, with no successors. What was read is in {aside}. Check the disk, and try again."
    )


def prepare_undo(home: Stores, given: Path) -> Undo:
    file, store = _locate(home, given)
    path = undo_record.newest(file)
    if not path:
        raise RetainError(f"No split of {file} is on record. Name the router, by the path that it had when split.")
    record = undo_record.read(path)
    successors = {fs.absolute(file.parent / name): known for name, known in record.successors.items()}
    found = {name: outside_files.content(name) for name in (file, *successors)}
    router = found[file]
    if fs.exists(file) and (router is None or digest(router) not in (record.router, record.original_digest)):
        raise RetainError(
            f"{file} was edited since the split, and an undo would discard that. Nothing was changed.\n"
            "Rename it, run the undo again, and copy your edits into the original that comes back."
        )
    unedited = [
        name
        for name, known in successors.items()
        if (data := found[name]) is not None and digest(data) == known and not fs.is_link_at(name)
    ]
    kept = [name for name in successors if fs.exists(name) and name not in unedited]
    edits: Files = {file: record.original.encode(), **dict.fromkeys(unedited)}
    warnings = [f"{name} was edited since the split, so it stays. The original lacks those edits." for name in kept]
    if store:
        base, name = storage.read(store), in_store.name_in(store, file)
        if new := in_store.new_findings(base, in_store.edits_in(store, edits), name, home.settings):
            warnings.append(f"Afterwards `retain memory check` reports {in_store.described(new)}.")
    return Undo(file, store, path, record, {name: found[name] for name in edits}, edits, kept, warnings)


def undo(home: Stores, plan: Undo) -> None:
    """The original comes back first and the record goes last, so an undo that was killed can be run again."""
    with locks.hold(locks.own("split")):
        outside_files.refuse_if_changed(plan.found)
        _write(home, plan.store, plan.found, plan.edits, "undo split", plan.record.mode)
        _confirm(plan.file, plan.record)
        if plan.store:
            _settle_losses(home, plan.store, plan)
        _forget(plan.file, plan.path, plan.record)


def _settle_losses(home: Stores, store: Path, plan: Undo) -> None:
    """Successors that went before this undo, as in one that was killed, are no loss now that the original is back."""
    ours = {in_store.name_in(store, plan.file.parent / name) for name in plan.record.successors}
    with recorder.opened(home.claude_dir) as history, recorder.locked():
        now = storage.read(store)
        lost = history.losses(now)
        if lost.gone and {*lost.gone, *lost.dropped} <= ours:
            history.record(now, "undo split", accept=True)


def _confirm(file: Path, record: SplitRecord) -> None:
    if outside_files.content(file) != record.original.encode():
        raise RetainError(
            f"On reading back, {file} is not the original, which is still on record. "
            f"Check the disk, rename the file, and run:\n  {undo_command(file)}"
        )


def _forget(file: Path, path: Path, record: SplitRecord) -> None:
    for folder in {file.parent, fs.real(file).parent, *((file.parent / name).parent for name in record.successors)}:
        fs.discard_temporary(folder, deep=False)
    for name in record.new_folders:
        with suppress(OSError):
            os.rmdir(fs.extended(fs.absolute(file.parent / name)))
    undo_record.remove(path)


def _write(home: Stores, store: Path | None, before: Files, after: Files, reason: str, mode: int | None) -> None:
    if store:
        base = storage.read(store).edited(in_store.edits_in(store, before))
        write_changes(home, [Change(base, in_store.edits_in(store, after), reason)])
    else:
        outside_files.write(before, after, mode)
