"""The result of an apply or of a scheduled run, as JSON."""

from retain.workflows.apply import Applied
from retain.workflows.plan import Proposal


def apply_json(proposal: Proposal, applied: Applied | None) -> dict[str, object]:
    """`applied` is None if there was nothing to do."""
    as_if_empty: dict[str, object] = {
        "run": None,
        "manifest": None,
        "state": "empty",
        "cutoff": proposal.plan.terms.cutoff,
        "moved_files": 0,
        "moved_bytes": 0,
        "copied_files": 0,
        "freed_bytes": 0,
        "skipped": proposal.work.skipped,
        "next_eligible": proposal.next_eligible,
        "warnings": proposal.warnings,
    }
    if not applied:
        return as_if_empty
    record = applied.manifest
    return as_if_empty | {
        "run": record.run,
        "manifest": applied.path,
        "state": record.state,
        "moved_files": len(record.moved),
        "moved_bytes": sum(entry.size for entry in record.moved),
        "copied_files": len(record.copied),
        "freed_bytes": record.freed_bytes,
        "skipped": record.skipped,
        "warnings": proposal.warnings + applied.warnings,
    }
