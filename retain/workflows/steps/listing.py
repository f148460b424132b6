"""The sessions of runs and copies, as a list shows them."""

from typing import NamedTuple

from retain.archive.holders import Holder
from retain.archive.manifest import Entry, SessionRecord
from retain.archive.runs import Run
from retain.classify.policy import TRANSCRIPT


class Listed(NamedTuple):
    holder: Holder
    record: SessionRecord
    transcript: Entry


def of(holder: Holder) -> list[Listed]:
    """As in a plan, files that share an id and have no transcript are no session."""
    entries = holder.entries + (holder.manifest.copies or [] if isinstance(holder, Run) else [])
    transcripts = {entry.key: entry for entry in entries if entry.role == TRANSCRIPT}
    return [Listed(holder, record, transcripts[record.id]) for record in holder.sessions if record.id in transcripts]


def latest(holders: list[Holder]) -> list[Listed]:
    """Each session once, in its latest state. Two sessions that had one id in turn are both there."""
    by_id: dict[str, list[Listed]] = {}
    stored = [listed for holder in holders for listed in of(holder) if not _is_a_reference(listed)]
    for listed in sorted(stored, key=lambda listed: listed.record.last_active, reverse=True):
        later = by_id.setdefault(listed.record.id, [])
        if not later or is_another_session(listed, later[-1]):
            later.append(listed)
    return [listed for of_one_id in by_id.values() for listed in of_one_id]


def is_another_session(earlier: Listed, later: Listed) -> bool:
    """A transcript that a run has moved can go on only if it was restored, and it then only grows."""
    run, before, after = earlier.holder, earlier.transcript, later.transcript
    if not isinstance(run, Run) or before.outcome != "moved" or before.sha256 == after.sha256:
        return False
    return after.size <= before.size or before.key not in run.restored()


def _is_a_reference(listed: Listed) -> bool:
    """A run names the pinned sessions that it copied, whose bytes are in the copies."""
    return isinstance(listed.holder, Run) and listed.transcript in (listed.holder.manifest.copies or [])
