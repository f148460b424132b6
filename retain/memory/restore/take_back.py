"""The edits that take back what one session did to a store, and keep what was done since."""

from retain.base import units
from retain.base.errors import RetainError
from retain.base.printable import printable
from retain.memory.edit import mend, reversal
from retain.memory.edit.reversal import Reversal
from retain.memory.history.snapshots import SESSION_START
from retain.memory.history.timeline import Step, Timeline
from retain.memory.index.parsed import Index


def of_session(timeline: Timeline, start_of_id: str) -> Reversal:
    store, result = timeline.store, Reversal({}, [], [])
    for step in _steps_of(timeline, start_of_id.strip().lower()):
        before, after = (reversal.contents(timeline, version, step.touched) for version in (step.old, step.new))
        # A note that this session removed, and that another has written anew, stays as it is now.
        anew = [name for name in step.removed if store.files.get(name) not in (None, before[name])]
        reverse = reversal.reverse(store, {name: before[name] for name in before if name not in anew}, after)
        store = store.edited(reverse.edits)
        result.edits.update(reverse.edits)
        result.kept.extend(name for name in reverse.kept + anew if name not in result.kept)
        result.contested.extend(name for name in reverse.contested if name not in result.contested)
    if store.index_name in result.edits:  # a note that stays keeps its line
        index = Index(store)
        result.edits[store.index_name], _ = mend.bring_back(
            index, set(result.kept) - index.indexed, [Index(timeline.store)]
        )
    return result


def _steps_of(timeline: Timeline, start_of_id: str) -> list[Step]:
    """Newest first. What a session finds at its start was done before it."""
    by_session: dict[str, list[Step]] = {}
    for step in timeline.steps():
        session = (step.new.snapshot.meta.session or "").lower() if step.new.snapshot else ""
        is_its_own = step.reason != SESSION_START and step.old.snapshot is not None
        if start_of_id and session.startswith(start_of_id) and is_its_own:
            by_session.setdefault(session, []).append(step)
    if start_of_id in by_session:
        return by_session[start_of_id]
    if len(by_session) > 1:
        raise RetainError(f"That fits the sessions {printable(units.some(list(by_session), 3))}. Give more of the id.")
    if not by_session:
        raise RetainError(
            f"No change to {printable(timeline.store.path)} was recorded in a session '{printable(start_of_id)}'. "
            "`retain memory log` names the sessions."
        )
    return next(iter(by_session.values()))
