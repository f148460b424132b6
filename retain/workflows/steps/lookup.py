"""Finding archives and runs from what the user typed."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from retain import state
from retain.archive import manifest, names
from retain.archive.manifest import SessionRecord
from retain.archive.runs import Archive, Run, newest_first
from retain.classify.sessions import Place
from retain.errors import RetainError
from retain.system import fs, units
from retain.workflows.steps import destination
from retain.workflows.steps.agent_folder import AgentFolder

Report = Callable[[str], object]


def archives(folder: AgentFolder, chosen: Path | None, problem: Report) -> list[Archive]:
    """The chosen archive, else the configured one and all that runs have used. The one used last must be there."""
    if chosen:
        return [Archive(fs.real(chosen)).require()]
    usual = destination.configured(folder)
    roots = [Path(root) for root in reversed(state.load().archives)]  # the last used first
    if usual and usual.root not in roots:
        roots.append(usual.root)
    if not roots:
        raise RetainError("No archive is known here. Name one with --archive DIR, or set one with `retain init`.")
    known = [Archive(root) for root in roots]
    for archive in known[1:]:
        if not archive.exists and usual and archive.root == usual.root:
            problem(f"Archive {archive.root} is not there, so its runs are left out.")
    return [archive.require() for archive in known if archive.exists or archive is known[0]]


def reachable(folder: AgentFolder) -> list[Archive]:
    """Those of the known archives that are there now."""
    usual = destination.configured(folder)
    roots = dict.fromkeys([*([usual.root] if usual else []), *map(Path, state.load().archives)])
    return [archive for archive in map(Archive, roots) if archive.exists]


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


def one_id(prefix: str, ids: Iterable[str], advice: str) -> str:
    """The one id that starts with what the user typed, which may also be the path of a transcript."""
    wanted = Path(prefix.strip().lower()).name.removesuffix(".jsonl")
    found = sorted({id for id in ids if wanted and id.startswith(wanted)})
    if not found:
        raise RetainError(f"There is no session '{prefix}'. {advice}")
    if len(found) > 1:
        raise RetainError(f"'{prefix}' fits the sessions {units.some(found, 3)}. Give more of the id.")
    return found[0]
