"""A run and its sessions, for people and as JSON."""

from collections import Counter

from retain.archive.runs import Run
from retain.cli.ui.page import BOLD, DIM, Page
from retain.retention import projects
from retain.system import session_ids, units
from retain.workflows.steps import lookup
from retain.workflows.steps.listing import Listed
from retain.workflows.steps.relocating import Relocator
from retain.workflows.steps.titles import Titles


def run_json(run: Run) -> dict[str, object]:
    record = run.manifest
    return {
        "run": run.id,
        "started": record.started,
        "state": record.state,
        "claude_dir": record.claude_dir,
        "manifest": run.manifest_path,
        "bytes": sum(entry.size for entry in record.files),
        "stored_bytes": sum(entry.stored_size for entry in record.files),
    }


def as_they_are_now(sessions: list[Listed], titles: Titles, relocator: Relocator) -> list[Listed]:
    """With their true titles, and under the names that their projects have now."""
    return [
        listed._replace(record=relocator.record(listed.holder, titles.corrected(listed.holder, listed.record)))
        for listed in sessions
    ]


def session_table(page: Page, sessions: list[Listed]) -> None:
    """On a narrow terminal each session takes two lines, so that its title can be read."""
    ids = Counter(listed.record.id for listed in sessions)
    rows = []
    for holder, record, _ in sorted(sessions, key=lambda listed: listed.record.last_active, reverse=True):
        project = projects.label(lookup.places(record))
        if ids[record.id] > 1:
            project += f" (--run {holder.id})"
        day, size = units.day(record.last_active), units.size(record.size)
        rows.append((session_ids.short(record.id), day, size, project, record.title or ""))
    if not page.is_narrow:
        page.table(rows, "llr<>", ("Session", "Date", "Size", "Project", "Title"))
        return
    for id, day, size, project, title in rows:
        page.cut(f"{id}  {title or '(no title)'}", BOLD)
        page.cut(f"{'':8}  {day}  {size}  ", DIM, end=project)
