"""What the hooks do at the start of a session, and before and after a write."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from retain.agents import jsonl
from retain.agents.claude import hook_call, hooks
from retain.agents.claude import stores as client_stores
from retain.base import fs, own_folders, told, units
from retain.base.config import Checks
from retain.base.errors import RetainError, cause
from retain.base.printable import printable
from retain.hooks import absent_sessions, alarms, archive_losses, messages, places, traces
from retain.memory.check import command as check
from retain.memory.check import likely_moves
from retain.memory.check.findings import Report
from retain.memory.history import losses, rejoin
from retain.memory.history import recorder as recording
from retain.memory.history.losses import Losses
from retain.memory.history.snapshots import SESSION_START
from retain.memory.index.parsed import CATALOG, Index
from retain.memory.snapshot import Recorded, record_store
from retain.memory.stores import Stores, open_stores_in_any_case

Answer = dict[str, Any]
_AFTER_A_WRITE = check.only([*check.URGENT, "dead-link", "file-unreadable", "duplicate-pointer"])
_MOST_FAULTS = 2  # in one message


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
    lost: Losses
    newly_lost: list[str]


def answer(event: str, call: dict[str, Any], flags: list[str]) -> Answer:
    project = Path(hook_call.project_folder(call))
    session = jsonl.text_of(call, "session_id")
    if event == hooks.START:
        # This comes first: a hook that goes on to report a fault has still run.
        traces.leave(client_stores.claude_folder(), session)
    context = _Call(open_stores_in_any_case(None), project, session, "--mend-index" in flags)
    if event == hooks.START:
        return _session_start(context, is_amid_work=call.get("source") == "compact")
    if event not in (hooks.BEFORE_WRITE, hooks.AFTER_WRITE):
        return {}
    written = fs.absolute(os.path.join(call.get("cwd") or "", call["tool_input"]["file_path"]))
    store, name = places.locate(context.stores, project, written)
    if not store:
        return {}
    if event == hooks.BEFORE_WRITE:
        if context.stores.are_instructions(store):
            return {}
        why = f"This writes {printable(name)} in the memory store {printable(store)}."
        asking = {"hookEventName": event, "permissionDecision": "ask", "permissionDecisionReason": why}
        return {"hookSpecificOutput": asking}
    visit = _visit(context, store, "write", _AFTER_A_WRITE, only_notes=[name])
    losses = alarms.after_write(context.stores, store, visit.lost, {name, *visit.newly_lost})
    text = messages.after_write(context.stores, visit.report, name, visit.mended, visit.faults, losses)
    return hook_call.context_answer(event, text) if text else {}


def _session_start(call: _Call, *, is_amid_work: bool) -> Answer:
    """A loss comes first, and is said each time. Of all else the user hears once, or once a day while it lasts."""
    stores, own = call.stores, call.stores.store(None, call.project)
    rejoin.with_mirrors(stores)
    visit = None
    if not client_stores.why_off(client_stores.settings_for(stores.claude_dir, call.project)):
        likely_moves.note([str(fs.real(call.project))])
        visit = _visit(call, own, SESSION_START, check.ONLY_URGENT)
    notices = places.record_the_rest(stores, call.project, call.session)[:_MOST_FAULTS]
    newest, without_a_project = stores.records_by_place()
    records = {path: meta for path, meta in newest.items() if meta.gone or meta.gutted}
    here = [path for path in records if path == own or places.is_loaded_in(stores, call.project, path)]
    recorded = {path: losses.recorded(records.pop(path), units.now()) for path in sorted(here, key=own.__ne__)}
    lost = {path: found for path, found in recorded.items() if found.unanswered}
    alarm = alarms.of_this_project(stores, own, lost)

    faults = [*stores.faults, *(visit.faults[:_MOST_FAULTS] if visit else [])]
    for_the_agent = [*alarm, *([alarms.FOR_THE_AGENT] if alarm else []), *faults]
    if visit:
        for_the_agent += [*messages.problems(stores, visit.report), *messages.about_mending(visit.mended)]
    context = f"{_as_ours(for_the_agent)}\n{messages.cut_lines(visit.report) if visit else ''}".strip()
    answer: Answer = hook_call.context_answer(hooks.START, messages.fit(context)) if context else {}

    for_the_user = alarm + notices
    # A headless session shows the user nothing, and so must not use up a telling.
    if not hook_call.is_headless(os.environ.get(hook_call.ENTRYPOINT_VARIABLE, "")):
        alarms.count_as_told(stores, lost)
        for_the_user += alarms.of_other_projects(stores, records)
        for_the_user += alarms.of_projects_that_are_gone(stores, without_a_project)
        for_the_user += absent_sessions.about_vanished(stores.claude_dir) + archive_losses.news(stores.claude_dir)
        for_the_user += _about_what_lasts(stores, own, visit, faults)
        for_the_user += [] if is_amid_work else absent_sessions.about_archived(stores.claude_dir, call.project)
    return {"systemMessage": _as_ours(for_the_user), **answer} if for_the_user else answer


def _about_what_lasts(stores: Stores, own: Path, visit: _Visit | None, faults: list[str]) -> list[str]:
    """One line for each condition, at most once a day."""
    lines = {fault: fault for fault in faults}
    if trouble := _about_the_schedule():
        lines["schedule"] = trouble
    if visit and messages.worth_telling(visit.report):
        lines[str(own)] = messages.in_one_line(stores, visit.report)
    return [lines[key] for key in told.due_today(stores.claude_dir, lines)]


def _as_ours(lines: list[str]) -> str:
    return "\n".join(f"retain: {line}" for line in lines)


def _visit(call: _Call, store: Path, reason: str, rules: Checks, only_notes: list[str] | None = None) -> _Visit:
    """Take a snapshot, mend the index if that is asked for, and check the store. It is read once for all three."""
    with recording.opened(call.stores.claude_dir, call.session) as recorder:
        recorded, index = record_store(recorder, store, reason)
        faults = recorded.notices + recorded.problems
        if recorder.history.mended:
            faults.append("The history of the notes was damaged, and what it had lost has been recorded again.")
        newly_lost = recorder.first_lost_in(recorded.new) if recorded.new else []
        if index is None or not fs.is_folder(store):
            return _Visit(check.check_path(call.stores, recorder, store, rules), [], faults, recorded.lost, newly_lost)
        mended: list[str] = []
        if call.mends and not recorded.problems and _may_need_mending(index, recorded):
            from retain.memory.index.hook_mending import mend_from_hook

            try:
                index, mended = mend_from_hook(call.stores, recorder, index, faults.append)
            except (RetainError, OSError) as error:
                faults.append(f"The index was not mended. {cause(error)}")
        report = check.check_index(call.stores, recorder, index, rules, only_notes)
        lost = recorder.losses(index) if mended else recorded.lost
        return _Visit(report, mended, list(dict.fromkeys(faults)), lost, newly_lost)


def _may_need_mending(index: Index, recorded: Recorded) -> bool:
    """Whether the store has one of the faults that a hook mends. Most have none, and that code is slow to load."""
    store = index.store
    if store.are_instructions:
        return False
    catalog_lacks_a_note = CATALOG in store.files and not index.in_catalog.issuperset(store.notes)
    return bool(recorded.lost.dropped or index.dangling or index.unreferenced or catalog_lacks_a_note)


def _about_the_schedule() -> str | None:
    """The code that judges a schedule is slow to load, so it waits until there is one."""
    if not any(os.path.exists(own_folders.data_dir() / name) for name in ("schedule.json", "schedule-runs.json")):
        return None
    from retain.schedule.status import schedule_health

    health = schedule_health()
    was_removed_on_purpose = not health.schedule and health.state == "not-installed"
    if not health.needs_user or was_removed_on_purpose:
        return None
    return f"The schedule needs your attention ({health.state}). {' '.join(health.detail.split())}"
