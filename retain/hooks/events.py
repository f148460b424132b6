"""What each hook does."""

import os
from pathlib import Path
from typing import Any

from retain.agents import jsonl
from retain.agents.claude import hooks, stores
from retain.config import Checks
from retain.hooks import messages
from retain.system import fs, own_folders
from retain.workflows.memory.check import ONLY_URGENT, check_store
from retain.workflows.memory.snapshot import take_snapshots
from retain.workflows.memory.stores import Stores, open_stores

Answer = dict[str, Any]


def answer(event: str, call: dict[str, Any], flags: list[str]) -> Answer:
    home = open_stores(None)
    # `cwd` follows the agent's `cd`, and the store does not.
    project = Path(os.environ.get("CLAUDE_PROJECT_DIR") or call.get("cwd") or ".")
    if event == hooks.START:
        return _session_start(home, project, call, flags)
    if event not in (hooks.BEFORE_WRITE, hooks.AFTER_WRITE):
        return {}
    written = fs.absolute(os.path.join(call.get("cwd") or "", call["tool_input"]["file_path"]))
    store, name = _locate(home, project, written)
    if not store:
        return {}
    if event == hooks.BEFORE_WRITE:
        why = f"This writes {name} in the memory store {store}."
        return {
            "hookSpecificOutput": {"hookEventName": event, "permissionDecision": "ask", "permissionDecisionReason": why}
        }
    mended, faults = _record(home, store, "write", call, flags)
    rules = Checks(disable=tuple(set(ONLY_URGENT.disable) - {"dead-link", "file-unreadable", "duplicate-pointer"}))
    report = check_store(home, store, rules)
    return _context(event, messages.after_write(report, name, mended, faults))


def _record(
    home: Stores, store: Path, reason: str, call: dict[str, Any], flags: list[str]
) -> tuple[list[str], list[str]]:
    """Take a snapshot, and mend if that is asked for. Returns the notes that were mended, and faults."""
    session = jsonl.text_of(call, "session_id")
    (done,) = take_snapshots(home, [store], reason, session)
    if "--mend-index" not in flags or done.problems:
        return [], done.problems
    from retain.workflows.memory.index import mend_from_hook

    return mend_from_hook(home, store, session), []


def _context(event: str, text: str) -> Answer:
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}


def _locate(home: Stores, project: Path, written: Path) -> tuple[Path | None, str]:
    """The store that holds a file, and its name there. A project's own folder called `memory` is not one."""
    own = home.store(None, project)
    if (place := fs.real(written.parent) / written.name).is_relative_to(fs.real(own)):
        return own, place.relative_to(fs.real(own)).as_posix()
    for folder in written.parents:
        is_project_store = folder.name == "memory" and fs.real(folder.parent.parent) == fs.real(
            home.claude_dir / "projects"
        )
        if is_project_store or fs.real(folder.parent) == fs.real(home.claude_dir / "agent-memory"):
            return home.store(folder), written.relative_to(folder).as_posix()
    return None, ""


def _session_start(home: Stores, project: Path, call: dict[str, Any], flags: list[str]) -> Answer:
    said, cut, store = [], "", home.store(None, project)
    if not stores.why_off(stores.settings_for(home.claude_dir, project)):
        mended, faults = _record(home, store, "session start", call, flags)
        report = check_store(home, store, ONLY_URGENT)
        said += messages.problems(report) + faults[:2] + messages.about_mending(mended)
        cut = messages.cut_lines(report)
    for other in [path for path in home.recorded(alarmed=True) if path != store][:3]:
        said.append(f"Another store has lost most of its notes. To bring them back: {home.command('restore', other)}")
    if any(os.path.exists(own_folders.data_dir() / name) for name in ("schedule.json", "schedule-runs.json")):
        from retain.workflows.schedule.status import schedule_health

        health = schedule_health()
        if health.needs_user and (health.schedule or health.state != "not-installed"):
            said.append(f"The archive schedule is {health.state}. {' '.join(health.detail.split())}")
    if not said:
        return {}
    text = "\n".join(f"retain: {line}" for line in said)
    return {"systemMessage": text, **_context(hooks.START, messages.fit(f"{text}\n{cut}".strip()))}
