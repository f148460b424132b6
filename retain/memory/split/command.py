"""`retain memory split`."""

import os
import stat
from pathlib import Path
from typing import NamedTuple

from retain.agents.claude import placement
from retain.base import fs, shell, units
from retain.base.errors import RetainError, cause
from retain.base.markdown.outline import LimitError, Outline
from retain.base.printable import printable
from retain.memory.change.change import Change, FileEdit
from retain.memory.change.locking import Notify
from retain.memory.history import recorder as recording
from retain.memory.history.snapshots import SPLIT
from retain.memory.notes import store as storage
from retain.memory.notes.store import INDEX, LARGEST_FILE, Store
from retain.memory.split import grouping, in_store, past_splits
from retain.memory.split.compose import Composer, SplitLayout
from retain.memory.split.grouping import SplitSection, default_level, sections_at_level
from retain.memory.split.past_splits import PastSplit
from retain.memory.stores import Stores, identity

_MOST_SUCCESSORS = 1000  # Without --groups. A table of more rows would itself be an oversized file.
_DEEPEST_HEADING = 6

_SUFFIXES = (".md", ".markdown", ".mdx", ".mdc", ".txt")


class Target(NamedTuple):
    """The file to split."""

    file: Path
    store: Path | None  # if it is a note

    @property
    def undo_command(self) -> str:
        return shell.command("retain", "memory", "split", self.file, "--undo")


class Split(NamedTuple):
    target: Target
    original: bytes
    level: int
    groups: dict[Path, list[SplitSection]]  # the sections of each successor
    staying: list[SplitSection]
    layout: SplitLayout
    change: Change
    warnings: list[str]


def locate(stores: Stores, given: Path) -> Target:
    """A link to a note from outside its store stands for the note."""
    for file in dict.fromkeys((identity(given), fs.real(given))):
        if store := stores.holding(file.parent):
            return Target(file, store)
    return Target(identity(given), None)


def last_split(stores: Stores, target: Target) -> PastSplit | None:
    with recording.opened(stores.claude_dir) as recorder:
        return past_splits.last(recorder.history, target.file, target.store)


def migrate_old_records(stores: Stores, given: Path, notify: Notify) -> None:
    """A record that cannot move into the history stops the command only if it holds this file's last split."""
    if not fs.exists(past_splits.old_records_folder()):
        return
    target = locate(stores, given)
    with recording.opened(stores.claude_dir) as recorder:
        problems = past_splits.migrate_old_records(recorder, target.file, notify)
    own = problems.get(past_splits.folder_of(target.file))
    if own and not last_split(stores, target):
        raise RetainError(f"{own} Nothing was changed.")
    for problem in problems.values():
        notify(problem)


def prepare(stores: Stores, given: Path, level: int | None, groups_file: Path | None, into: Path | None) -> Split:
    target = locate(stores, given)
    file, folder_as_given = target.file, fs.absolute(given).parent
    outline = _read(file)
    original = outline.text.encode()
    _refuse_if_half_done(stores, target, original)

    level = level or default_level(outline)
    sections = _sections(stores, target, outline, level)
    folder = _successors_folder(stores, target, folder_as_given, into)
    groups = _groups(file, folder, outline, sections, groups_file)
    composer = Composer(outline, file, sections, groups)
    if broken := composer.links.broken():
        raise RetainError(
            f"Sections move verbatim, so these relative links would not work from {printable(folder)}: "
            f"{units.some(broken)}. "
            "Leave out --into, make the links absolute, or keep their sections in the router with --groups."
        )

    loaded_root = placement.loaded_root(folder_as_given, stores.claude_dir)
    if target.store:
        store = storage.read(target.store)
        layout = in_store.layout(composer, store, file, stores.settings)
        change = _change_in_store(store, file, original, layout)
    else:
        remarks = [placement.whereabouts(folder, loaded_root, stores.claude_dir)] if loaded_root else []
        layout = composer.layout(remarks)
        change = _change_outside(file, original, layout)
    _refuse_if_unsound(file, original, layout)

    moved = {section for group in groups.values() for section in group}
    moved_text = "".join(outline.between(section.start, section.end) for section in sorted(moved))
    staying = [section for section in sections if section not in moved]
    warnings = placement.cautions(file, loaded_root, moved_text)
    return Split(target, original, level, groups, staying, layout, change, warnings)


def _read(file: Path) -> Outline:
    try:
        return Outline(read_original(file))
    except LimitError as error:
        raise RetainError(f"{printable(file)} {error}") from None


def _refuse_if_unsound(file: Path, original: bytes, layout: SplitLayout) -> None:
    if layout.rejoined() != original:
        raise RetainError(f"The sections of {printable(file)} would not join up again, so nothing was written.")
    for path, content in layout.files.items():
        if len(content) > LARGEST_FILE:
            raise RetainError(
                f"{printable(path)} would be over {LARGEST_FILE // fs.MIB} MiB, which is too large to read back. "
                "Choose another --level, or --groups."
            )


def _refuse_if_half_done(stores: Stores, target: Target, original: bytes) -> None:
    with recording.opened(stores.claude_dir) as recorder:
        is_half_done = past_splits.stopped_midway(recorder.history, target.file, target.store, original)
    if is_half_done:
        raise RetainError(
            f"A split of {printable(target.file)}, or its undo, stopped midway. Set that right first:\n"
            f"  {target.undo_command}"
        )


def _sections(stores: Stores, target: Target, outline: Outline, level: int) -> list[SplitSection]:
    sections = sections_at_level(outline, level)
    if len(sections) > 1:
        return sections
    file = printable(target.file)
    for deeper in range(level + 1, _DEEPEST_HEADING + 1):
        if len(sections_at_level(outline, deeper)) > 1:
            raise RetainError(f"{file} has fewer than two sections at level {level}. Try --level {deeper}.")
    if last_split(stores, target):
        raise RetainError(f"{file} is split already. To split it another way, first run:\n  {target.undo_command}")
    raise RetainError(f"{file} has too few headings to split by. Give each part one, such as `## Deploy`.")


def _successors_folder(stores: Stores, target: Target, folder_as_given: Path, into: Path | None) -> Path:
    file = target.file
    if root := placement.loaded_root(fs.absolute(into) if into else folder_as_given, stores.claude_dir):
        command = shell.command("retain", "memory", "split", file, "--into", root.parent / "reference" / file.stem)
        raise RetainError(
            f"The client loads or lists each Markdown file in {printable(root)}, and would do so with each successor. "
            f"Put them elsewhere:\n  {command}"
        )
    if not into:
        return file.parent
    folder = fs.real(into)
    nearest = next((place for place in (folder, *folder.parents) if fs.exists(place)), folder)
    if not fs.is_folder(nearest) or folder.drive != file.drive:
        raise RetainError(f"{printable(nearest)} is not a folder on the file's drive. Give --into another.")
    if stores.holding(folder) != target.store:
        raise RetainError("A split cannot carry text into or out of a store. Give --into another folder.")
    return folder


def _groups(
    file: Path, folder: Path, outline: Outline, sections: list[SplitSection], groups_file: Path | None
) -> dict[Path, list[SplitSection]]:
    existing = os.listdir(fs.extended(folder)) if fs.is_folder(folder) else []
    if groups_file:
        named = grouping.from_file(groups_file, outline, sections, existing)
    elif len(sections) <= _MOST_SUCCESSORS:
        named = grouping.by_heading(sections, file.stem, existing)
    else:
        raise RetainError(
            f"{printable(file)} would give {len(sections):,} successors. Use a smaller --level, or --groups."
        )
    for name in named:
        try:
            os.fsencode(name)
        except UnicodeEncodeError:
            raise RetainError(
                f"This locale has no way to spell the file name {printable(name)}. "
                "Set PYTHONUTF8=1, or choose other names with --groups."
            ) from None
    return {folder / name: group for name, group in named.items()}


def _change_in_store(store: Store, file: Path, original: bytes, layout: SplitLayout) -> Change:
    # The note and the names that are free were read before the store was, and the change rests on that reading.
    as_read = in_store.edits_in(store.path, {**dict.fromkeys(layout.files), file: original})
    edits = in_store.edits_in(store.path, layout.files)
    return Change(store.edited(as_read), edits, SPLIT, [past_splits.subject(file, store.path)])


def _change_outside(file: Path, original: bytes, layout: SplitLayout) -> Change:
    mode = stat.S_IMODE(fs.extended(file).stat().st_mode)
    successors = [FileEdit(path, None, data, mode) for path, data in layout.files.items() if path != file]
    router = FileEdit(file, original, layout.files[file], mode)
    return Change(Store(file, {}), {}, SPLIT, [past_splits.subject(file, None)], [*successors, router])


# What may be split, and where successors can lie without being loaded.


def read_original(file: Path) -> str:
    if INDEX.lower() in (file.name.lower(), fs.real(file).name.lower()):
        raise RetainError(
            f"{file} is an index, and a session would not see what moved out of it. "
            "To make it smaller, use `retain memory index --fit`."
        )
    if os.path.isdir(file):
        raise RetainError(f"{file} is a folder. Name one Markdown file in it, such as its SKILL.md.")
    try:
        text = fs.read_bytes(fs.extended(file), LARGEST_FILE).decode()
    except UnicodeDecodeError:
        raise RetainError(f"{file} is not UTF-8 text. Save it as UTF-8, and try again.") from None
    except OSError as error:
        step = f"Name a regular Markdown file of at most {LARGEST_FILE // fs.MIB} MiB that you can read."
        raise RetainError(f"Cannot read {file}: {cause(error)}. {step}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise RetainError(f"{file} has a NUL on line {line}, as UTF-16 has. Save it as UTF-8, or remove the NUL.")
    if file.suffix.lower() not in _SUFFIXES:
        raise RetainError(f"{file} is not named as Markdown, so a `#` may be a comment. If it is, end its name in .md.")
    return text
