"""What the hooks do at the start of a session, and before and after a write."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from retain.agents import jsonl
from retain.agents.claude import hook_call, hooks, store_layout
from retain.agents.claude import stores as client_stores
from retain.config import Checks
from retain.errors import RetainError, cause
from retain.hooks import messages, vanished_sessions
from retain.memory.check.run import Report
from retain.memory.history import recorder as recording
from retain.memory.index.parsed import CATALOG, Index
from retain.system import fs, own_folders
from retain.system.printable import printable
from retain.workflows.hooks import traces
from retain.workflows.memory import check
from retain.workflows.memory.snapshot import Recorded, record_store
from retain.workflows.memory.stores import Stores, open_stores

Answer = dict[str, Any]
_AFTER_A_WRITE = check.only([*check.URGENT, "dead-link", "file-unreadable", "duplicate-pointer"])
_MOST_FAULTS, _MOST_OTHER_STORES = 2, 3  # in one message


class _Call(NamedTuple):
    """One call of a hook by the client."""

    stores: Stores
    project: Path
    session: str | None
    mends: bool


class _Visit(NamedTuple):
    """What a hook did in a store, and found there."""

    report: Report
    mended: list[str]  # the notes whose lines were mended
    faults: list[str]


def answer(event: str, call: dict[str, Any], flags: list[str]) -> Answer:
    project = Path(hook_call.project_folder(call))
    session = jsonl.text_of(call, "session_id")
    if event == hooks.START:
        # This comes first: a hook that goes on to report a fault has still run.
        traces.leave(client_stores.claude_folder(), session)
    context = _Call(open_stores(None), project, session, "--mend-index" in flags)
    if event == hooks.START:
        return _session_start(context)
    if event not in (hooks.BEFORE_WRITE, hooks.AFTER_WRITE):
        return {}
    written = fs.absolute(os.path.join(call.get("cwd") or "", call["tool_input"]["file_path"]))
    store, name = _locate(context, written)
    if not store:
        return {}
    if event == hooks.BEFORE_WRITE:
        why = f"This writes {printable(name)} in the memory store {printable(store)}."
        asking = {"hookEventName": event, "permissionDecision": "ask", "permissionDecisionReason": why}
        return {"hookSpecificOutput": asking}
    visit = _visit(context, store, "write", _AFTER_A_WRITE, only_notes=[name])
    return hook_call.context_answer(event, messages.after_write(visit.report, name, visit.mended, visit.faults))


def _session_start(call: _Call) -> Answer:
    stores, own = call.stores, call.stores.store(None, call.project)
    lines, cut_from_index = [], ""
    memory_is_off = client_stores.why_off(client_stores.settings_for(stores.claude_dir, call.project))
    if not memory_is_off:
        visit = _visit(call, own, "session start", check.ONLY_URGENT)
        lines += [*messages.problems(visit.report), *visit.faults[:_MOST_FAULTS], *messages.about_mending(visit.mended)]
        cut_from_index = messages.cut_lines(visit.report)
    others = [path for path in stores.recorded(only_alarmed=True) if path != own]
    for other in others[:_MOST_OTHER_STORES]:
        restore = stores.command("restore", other)
        lines.append(f"Another store has lost most of its notes. To bring them back: {restore}")
    lines += vanished_sessions.news(stores.claude_dir)
    lines += _about_the_schedule()
    if not lines:
        return {}
    text = "\n".join(f"retain: {line}" for line in lines)
    return {
        "systemMessage": text,
        **hook_call.context_answer(hooks.START, messages.fit(f"{text}\n{cut_from_index}".strip())),
    }


def _visit(call: _Call, store: Path, reason: str, rules: Checks, only_notes: list[str] | None = None) -> _Visit:
    """Take a snapshot, mend the index if that is asked for, and check the store. It is read once for all three."""
    with recording.opened(call.stores.claude_dir, call.session) as recorder:
        recorded, index = record_store(recorder, store, reason)
        faults = recorded.notices + recorded.problems
        if index is None or not fs.is_folder(store):
            return _Visit(check.check_path(call.stores, recorder, store, rules), [], faults)
        mended: list[str] = []
        if call.mends and not recorded.problems and _may_need_mending(index, recorded):
            from retain.workflows.memory.index import mend_from_hook

            try:
                index, mended = mend_from_hook(call.stores, recorder, index, faults.append)
            except (RetainError, OSError) as error:
                faults.append(f"The index was not mended. {cause(error)}")
        report = check.check_index(call.stores, recorder, index, rules, only_notes)
        return _Visit(report, mended, list(dict.fromkeys(faults)))


def _may_need_mending(index: Index, recorded: Recorded) -> bool:
    """Whether the store has one of the faults that a hook mends. Most have none, and that code is slow to load."""
    store = index.store
    catalog_lacks_a_note = CATALOG in store.files and not index.in_catalog.issuperset(store.notes)
    return bool(recorded.dropped or index.dangling or index.unreferenced or catalog_lacks_a_note)


def _locate(call: _Call, written: Path) -> tuple[Path | None, str]:
    """The store that holds a file, if one does, and the file's name there."""
    own = call.stores.store(None, call.project)
    place = fs.real(written.parent) / written.name
    if place.is_relative_to(fs.real(own)):
        return own, place.relative_to(fs.real(own)).as_posix()
    if folder := store_layout.store_around(call.stores.claude_dir, written):
        return call.stores.store(folder), written.relative_to(folder).as_posix()
    return None, ""


def _about_the_schedule() -> list[str]:
    """Most users of the hooks have no schedule, and the code that judges one is slow to load."""
    if not any(os.path.exists(own_folders.data_dir() / name) for name in ("schedule.json", "schedule-runs.json")):
        return []
    from retain.workflows.schedule.status import schedule_health

    health = schedule_health()
    was_removed_on_purpose = not health.schedule and health.state == "not-installed"
    if not health.needs_user or was_removed_on_purpose:
        return []
    return [f"The archive schedule is {health.state}. {' '.join(health.detail.split())}"]
