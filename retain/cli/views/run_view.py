"""A run and its sessions, for people and as JSON."""

from retain.archive.manifest import SessionRecord
from retain.archive.runs import Run
from retain.cli.ui.page import Page
from retain.retention import projects
from retain.system import units
from retain.workflows.steps import lookup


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


def session_table(page: Page, sessions: list[SessionRecord]) -> None:
    rows = [
        (s.id[:8], units.day(s.last_active), units.size(s.size), projects.label(lookup.places(s)), s.title or "")
        for s in sorted(sessions, key=lambda session: session.last_active, reverse=True)
    ]
    page.table(rows, "llr<>", ("Session", "Date", "Size", "Project", "Title"))
