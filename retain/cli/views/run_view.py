"""A run and its sessions, for people and as JSON."""

from retain.archive.manifest import SessionRecord
from retain.archive.runs import Run
from retain.cli.ui.page import Page
from retain.retention import projects
from retain.system import units
from retain.workflows.steps import lookup

_SHORT_ID = 8  # characters, which are enough to name a session in a command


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
    newest_first = sorted(sessions, key=lambda session: session.last_active, reverse=True)
    page.table(list(map(_session_row, newest_first)), "llr<>", ("Session", "Date", "Size", "Project", "Title"))


def _session_row(session: SessionRecord) -> tuple[str, ...]:
    project = projects.label(lookup.places(session))
    return (
        session.id[:_SHORT_ID],
        units.day(session.last_active),
        units.size(session.size),
        project,
        session.title or "",
    )
