"""A recovery, for people and as JSON."""

from collections import Counter
from pathlib import Path

from retain.archive import vanished
from retain.base import fs, units
from retain.cli.ui.page import Page
from retain.protect.check import folder_flags
from retain.relocate.origins import Origin
from retain.relocate.recover import Recovery, Returning


def labels(found: list[Origin]) -> list[str]:
    """As `--machine` takes them."""
    names = [origin.host or origin.machine for origin in found]
    counts = Counter(names)
    return [
        name if counts[name] == 1 else f"{name}:{origin.claude_dir}" for name, origin in zip(names, found, strict=True)
    ]


def machines(page: Page, found: list[Origin]) -> None:
    for number, (origin, label) in enumerate(zip(found, labels(found), strict=True), 1):
        last = f", last seen {units.day(origin.last_seen)}" if origin.last_seen else ""
        page.raw(f"  {number}  {label}")
        page.say(f"id {origin.machine}, {units.count(len(origin.sessions), 'session')}{last}", indent=" " * 5)


def terms(jobs: list[Recovery], own_archive: Path, replica: str | None) -> Page:
    """There is one job for each agent."""
    page, job = Page(), jobs[0]
    for each in jobs:
        origin = f"{each.origin.claude_dir} on {job.origin.host or job.origin.machine}"
        page.facts([("From", origin), ("To", str(each.folder.root))])
    page.facts([("Archive", str(own_archive)), *([("Replica", replica)] if replica else [])])
    if job.mapping.moves:
        page.heading("Paths")
    for move in job.mapping.moves:
        page.raw(f"  {move.old} -> {move.new}")
    rows = [(_name(each, store), _amount(store)) for each in jobs for store in each.stores]
    page.heading("Notes and instructions, with their history" if rows else "No notes are left to bring.")
    page.table(rows, "<l")
    page.gap()
    page.say(
        f"{units.count(sum(len(each.origin.sessions) for each in jobs), 'session')} can then be searched and restored."
    )
    if absent := sorted({path for path in job.projects.values() if not fs.is_folder(path)}):
        page.say(
            f"Not on this machine yet: {units.some(absent, 3)}. If a project will be elsewhere, add --map OLD=NEW, or "
            "run `retain move` later."
        )
    page.warnings(job.remarks + job.problems)
    return page


def _name(job: Recovery, returning: Returning) -> str:
    store = returning.incoming.path
    if returning.incoming.are_instructions:
        return f"Your instructions for {job.folder.agent.title}" if returning.incoming.agent else "Your instructions"
    folder_for = job.folder.agent.project_folder_for
    return next((path for path in job.projects.values() if folder_for(path) == store.parent.name), str(store))


def _amount(returning: Returning) -> str:
    clashes = f", {len(returning.renamed):,} under new names" if returning.renamed else ""
    return units.count(returning.written, "file") + clashes


def summary(done: list[Returning]) -> str:
    files = units.count(sum(each.written for each in done), "file")
    return f"Brought back {files}, and read each back. `retain search` finds the old sessions."


def way_to_resume(jobs: list[Recovery]) -> str | None:
    flags = [["--run", job.origin.copies, *folder_flags(job.folder)] for job in jobs if job.origin.copies]
    commands = "".join(f"\n  {vanished.restore_command(each)}" for each in flags)
    return f"To put back the sessions that were in use, ready to resume:{commands}" if commands else None


def as_json(job: Recovery, done: list[Returning]) -> dict[str, object]:
    return {
        "archive": job.archive.root,
        "machine": job.origin.machine,
        "mappings": [{"old": move.old, "new": move.new} for move in job.mapping.moves],
        "stores": [
            {"from": each.head.meta.store, "to": each.incoming.path, "written": each.written, "renamed": each.renamed}
            for each in done
        ],
        "sessions": len(job.origin.sessions),
    }
