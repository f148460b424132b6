"""Finding archives and runs from what the user typed."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from retain.archive import destination, expected, manifest, names
from retain.archive.manifest import SessionRecord
from retain.archive.runs import Archive, Run, newest_first
from retain.base import fs, state, units
from retain.base.errors import RetainError
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.session import Place

Report = Callable[[str], object]


def known_roots(folder: AgentFolder) -> list[Path]:
    """Of all archives that runs have used, the last first, and of the configured one."""
    usual = destination.configured(folder)
    used = [*map(Path, reversed(state.load().archives)), *([usual.root] if usual else [])]
    return expected.with_other_archives(dict.fromkeys(used))


def archives(folder: AgentFolder, chosen: Path | None, problem: Report) -> list[Archive]:
    """The chosen archive, else the configured one and all that runs have used. The one used last must be there."""
    if chosen:
        return [Archive(fs.real(chosen)).require()]
    usual, known = destination.configured(folder), _all_known(folder)
    for archive in known[1:]:
        if not archive.exists and usual and archive.root == usual.root:
            problem(f"Archive {archive.root} is not there, so its runs are left out.")
    return [archive.require() for archive in known if archive.exists or archive is known[0]]


def to_read(folder: AgentFolder, chosen: Path | None) -> tuple[list[Archive], list[Archive]]:
    """The archives that are there, and those that are away. The configured one must be there, or else any one."""
    if chosen:
        return [Archive(fs.real(chosen)).require()], []
    known = _all_known(folder)
    there = [archive.require() for archive in known if archive.exists]
    (destination.configured(folder) or (there or known)[0]).require()
    return there, [archive for archive in known if archive not in there]


def there_and_away(folder: AgentFolder, chosen: Path | None = None) -> tuple[list[Archive], list[Archive]]:
    """As `to_read`, for a command that also works with no archive. Only a chosen one must be there."""
    known = [Archive(fs.real(chosen)).require()] if chosen else list(map(Archive, known_roots(folder)))
    there = [archive for archive in known if archive.exists]
    return there, [archive for archive in known if archive not in there]


def _all_known(folder: AgentFolder) -> list[Archive]:
    if roots := known_roots(folder):
        return list(map(Archive, roots))
    raise RetainError("No archive is known here. Name one with --archive DIR, or set one with `retain init`.")


def reachable(folder: AgentFolder) -> list[Archive]:
    """Those of the known archives that are there now."""
    return [archive for archive in map(Archive, known_roots(folder)) if archive.exists]


def usual_is_among(folder: AgentFolder, found: list[Archive]) -> bool:
    usual = destination.configured(folder)
    return usual is not None and any(archive.root == usual.root for archive in found)


def all_runs(found: list[Archive], problem: Report) -> Iterator[Run]:
    """Newest first."""
    return newest_first(archive.runs(problem) for archive in found)


def wrong_clocks(run_folders: list[Path]) -> list[str]:
    """A warning, for a command that takes the newest run, if that is a guess."""
    ahead = [folder.name for folder in run_folders if names.is_ahead(folder.name)]
    if not ahead:
        return []
    return [
        f"Dated in the future by a wrong clock, and so ordered by the age of its files: run {units.some(ahead, 3)}. "
        "`retain archive list` shows the runs, if you meant another."
    ]


def manifest_of(folder: AgentFolder, name: str, chosen: Path | None, problem: Report) -> Path:
    """From a run id, the start of one, or the path of a manifest or of its folder."""
    path = fs.absolute(name)
    is_a_path = fs.exists(path) or name.endswith(".json") or os.path.basename(name) != name
    if is_a_path:
        return fs.real(path / manifest.NAME if fs.is_folder(path) else path)
    there = [] if chosen else reachable(folder)
    folders = [run for archive in there for run in archive.run_folders() if run.name.startswith(name)]
    if not folders:  # which raises if the archive that would have it is away
        every_run = [run for archive in archives(folder, chosen, problem) for run in archive.run_folders()]
        folders = [run for run in every_run if run.name.startswith(name)]
    if not folders:
        raise RetainError(f"There is no run '{name}'. `retain archive list` shows the runs.")
    if len(folders) > 1:
        raise RetainError(f"'{name}' fits the runs {units.some([run.name for run in folders])}. Give more of the id.")
    return folders[0] / manifest.NAME


def archive_of(manifest_path: Path) -> Archive | None:
    """The archive that holds `runs/ID/manifest.json`, unless the run was copied out of it."""
    archive = Archive(Path(fs.plain(manifest_path.parent.parent.parent)))
    return archive if archive.exists else None


def places(session: SessionRecord) -> list[Place]:
    return [Place(session.project or "", session.cwd)] if session.project or session.cwd else []
