"""Renaming the files of sessions from one project folder into another, over nothing."""

import os
from pathlib import Path

from retain.base import fs
from retain.relocate.record import Renames


def move(projects: Path, renames: Renames) -> None:
    """Raises OSError."""
    source, target = projects / renames.source, projects / renames.target
    if taken := _rename_all(source, target, renames.names):
        raise FileExistsError(0, "A file of that name has appeared", fs.plain(taken[0]))


def move_back(projects: Path, renames: Renames) -> list[Path]:
    """With what the sessions have gained since. Returns the places that were taken, whose files stay."""
    source, target = projects / renames.target, projects / renames.source
    listed = os.listdir(fs.extended(source)) if fs.is_folder(source) else []
    planned, ids = set(renames.names), tuple(renames.sessions)
    return _rename_all(source, target, [name for name in listed if name in planned or name.lower().startswith(ids)])


def _rename_all(source: Path, target: Path, names: list[str]) -> list[Path]:
    if not names:
        return []
    fs.extended(target).mkdir(0o700, exist_ok=True)
    taken = []
    for name in filter(lambda name: fs.exists(source / name), names):
        if not fs.exists(target / name):
            fs.rename(fs.extended(source / name), fs.extended(target / name))
        elif all(fs.is_folder(top / name) and not fs.is_link_at(top / name) for top in (source, target)):
            taken += _rename_all(source / name, target / name, os.listdir(fs.extended(source / name)))
            fs.remove_if_empty(source / name)
        else:
            taken.append(target / name)
    for folder in (target, target.parent, source):
        fs.sync_folder(folder)
    return taken
