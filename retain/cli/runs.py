"""`retain archive list`, `show` and `search`."""

from typing import Annotated

import typer

from retain.archive.manifest import SessionRecord
from retain.archive.runs import Run
from retain.cli import options as o
from retain.cli.page import BOLD, Page, emit
from retain.errors import PARTIAL
from retain.retention import projects
from retain.system import units
from retain.workflows import browsing
from retain.workflows.folder import open_folder


def list_runs(
    sessions: Annotated[bool, typer.Option("--sessions", help="List the sessions of all runs.")] = False,
    archive: o.Archive = None,
    as_json: o.Json = False,
) -> None:
    """List the runs, newest first."""
    found = browsing.runs(open_folder(None, must_exist=False), archive)
    if as_json:
        emit(runs=[{**_summary(run), "sessions": run.manifest.sessions} for run in found.runs], warnings=found.problems)
        return
    page = Page()
    if not found.runs:
        page.say("The archive has no runs yet. `retain apply` makes one.")
    elif sessions:
        _sessions(page, list({s.id: s for run in reversed(found.runs) for s in run.manifest.sessions}.values()))
    else:
        rows = [
            (run.id, units.day(record.started), f"{len(record.sessions):,}", f"{len(record.files):,}",
             units.size(sum(entry.size for entry in record.files)), record.state)
            for run in found.runs
            if (record := run.manifest)
        ]  # fmt: skip
        page.table(rows, "llrrrl", ("Run", "Date", "Sessions", "Files", "Size", "State"))
        page.gap()
        page.say("`retain archive show RUN` gives a run's approval and sessions; --sessions lists them all.")
    page.warnings(found.problems)
    page.show()


def show(
    name: Annotated[str, typer.Argument(metavar="RUN", help="A run id, the start of one, or a manifest.")],
    files: o.Files = False,
    archive: o.Archive = None,
    as_json: o.Json = False,
) -> None:
    """Show what was approved, and what a run holds."""
    (run,) = browsing.runs(open_folder(None, must_exist=False), archive, name).runs
    record, approval = run.manifest, run.manifest.approval
    if as_json:
        listed = {"sessions": record.sessions, "files": record.files, "skipped": record.skipped}
        emit(**_summary(run), cutoff=record.cutoff, approval=approval, intact=record.intact, **listed)
        return
    page = Page()
    how = {"terminal": "at a terminal", "standing": "as a standing approval"}.get(approval.how, f"with {approval.how}")
    page.facts(
        [
            ("Run", f"{run.id} ({record.state})"),
            ("Approved", f"by {approval.by} on {units.iso(approval.at)}, {how}"),
            ("Result", f"{len(record.moved):,} files moved, {len(record.files) - len(record.moved):,} copied, "
                       f"{len(record.skipped):,} skipped; {units.size(record.freed_bytes)} freed"),
        ]
    )  # fmt: skip
    page.raw(f"Manifest   {run.manifest_path}")
    page.heading("The question, as it was shown")
    for line in approval.question.split("\n"):
        page.raw(f"| {line}".rstrip())
    if record.sessions:
        page.gap()
        _sessions(page, record.sessions)
    if files:
        page.gap()
        page.table([(entry.outcome, units.size(entry.size), entry.path) for entry in record.files], "lrl")
    page.warnings([f"Skipped {skip.path}: {skip.reason}." for skip in record.skipped])
    page.warnings([] if record.intact else ["This manifest was edited or damaged since the run."])
    page.show()


def search(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="Words as they were said, in any letter case.")],
    project: o.Project = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="Only what was said from then on.")] = None,
    before: Annotated[str | None, typer.Option(metavar="DATE", help="Only what was said before then.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Default: 20 sessions; all with --json.")
    ] = None,
    archive: o.Archive = None,
    as_json: o.Json = False,
) -> None:
    """Find text in what was said in archived sessions."""
    start, end = (units.parse_date(date) if date else None for date in (since, before))
    found = browsing.runs(open_folder(None, must_exist=False), archive)
    matches = browsing.search(found, text, projects.as_given(project), start, end)
    problems = list(dict.fromkeys(found.problems))
    if as_json:
        results = [
            {"session": m.session.id, "run": m.run, "cwd": m.session.cwd, "title": m.session.title, "matches": m.total}
            | m.hit._asdict()
            for m in matches[:limit]
        ]
        emit(results=results, total=len(matches), warnings=problems)
    else:
        page, shown = Page(), matches[: limit or 20]
        for match in shown:
            day = units.day(match.hit.at or match.session.last_active)
            page.raw(f"{match.session.id}  {day}  {projects.label(browsing.places(match.session))}", BOLD)
            more = f" (+{match.total - 1:,} more)" if match.total > 1 else ""
            page.say(f"{match.hit.speaker}: {match.hit.snippet}{more}", indent="  ")
        page.gap()
        if matches:
            rest = f"; --limit shows more than these {len(shown)}" if len(shown) < len(matches) else ""
            page.say(f"{units.count(len(matches), 'session')}{rest}. To bring one back:")
            page.raw(f"  retain archive restore {matches[0].session.id}")
        else:
            page.say(
                f"No match in {units.count(len(found.runs), 'run')}. Tool calls and their output are not searched."
            )
        page.warnings(problems)
        page.show()
    raise typer.Exit(PARTIAL if problems else 0)


def _summary(run: Run) -> dict[str, object]:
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


def _sessions(page: Page, sessions: list[SessionRecord]) -> None:
    rows = [
        (s.id[:8], units.day(s.last_active), units.size(s.size), projects.label(browsing.places(s)), s.title or "")
        for s in sorted(sessions, key=lambda session: session.last_active, reverse=True)
    ]
    page.table(rows, "llr<>", ("Session", "Date", "Size", "Project", "Title"))
