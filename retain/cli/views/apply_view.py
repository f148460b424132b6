"""The result of an apply or of a scheduled run, as JSON."""

from retain.cli.views import agents_view
from retain.housekeeping.apply import Applied
from retain.housekeeping.plan import Proposal


def apply_json(proposal: Proposal, applied: Applied | None) -> dict[str, object]:
    """`applied` is None if there was nothing to do."""
    as_if_empty: dict[str, object] = {
        **agents_view.as_json(proposal.folder),
        "run": None,
        "manifest": None,
        "state": "empty",
        "cutoff": proposal.plan.terms.cutoff,
        "moved_files": 0,
        "moved_bytes": 0,
        "copied_files": 0,
        "copied_bytes": 0,
        "freed_bytes": 0,
        "skipped": proposal.work.skipped,
        "next_eligible": proposal.next_eligible,
        "warnings": proposal.warnings,
    }
    if not applied:
        return as_if_empty
    return as_if_empty | {
        "run": applied.manifest.run if applied.manifest else None,
        "manifest": applied.path,
        "state": applied.state,
        "moved_files": len(applied.moved),
        "moved_bytes": sum(entry.size for entry in applied.moved),
        "copied_files": applied.copied_files,
        "copied_bytes": applied.copied.bytes,
        "freed_bytes": applied.freed_bytes,
        "skipped": applied.skipped,
        "warnings": proposal.warnings + applied.warnings,
    }
