"""`retain hook EVENT`, which the client calls. It always exits 0, since 2 would block the agent.

Most calls are for a file outside any store, and end here, with nothing heavier than `json` imported.
"""

import gc
import json
import os
import sys


def main(arguments: list[str]) -> None:
    try:
        event, call = arguments[0], json.loads(sys.stdin.buffer.read())
        if event.endswith("ToolUse") and not _may_be_memory(call["tool_input"]["file_path"], call.get("cwd") or ""):
            return
    except (ValueError, LookupError, TypeError, OSError, RecursionError):  # not a call that we know
        return
    try:
        from retain.system import own_folders

        following = dict(zip(arguments, arguments[1:], strict=False))  # noqa: RUF007
        own_folders.use(following.get("--config-dir"), following.get("--data-dir"))
        if event == "UserPromptSubmit":
            from retain.hooks import prompt

            answer = prompt.answer(event, call)
        else:
            from retain.hooks import events

            answer = events.answer(event, call, arguments)
    except Exception as error:
        answer = {"systemMessage": f"retain could not do its {event} check: {error}"}
    if answer:
        sys.stdout.write(json.dumps(answer))
    gc.freeze()  # or Python searches every module for cycles as it exits


def _may_be_memory(path: str, cwd: str) -> bool:
    path = os.path.normcase(os.path.join(cwd, path))
    if "memory" + os.sep in path.lower():
        return True
    # Settings can put a store anywhere.
    claude_dir = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
    project = os.path.join(os.environ.get("CLAUDE_PROJECT_DIR") or cwd, ".claude")
    for folder, name in ((claude_dir, "settings"), (project, "settings"), (project, "settings.local")):
        try:
            with open(os.path.join(folder, f"{name}.json"), "rb") as file:
                store = os.path.expanduser(json.load(file)["autoMemoryDirectory"])
        except (OSError, ValueError, LookupError, TypeError):
            continue
        if os.path.normcase(os.path.realpath(path)).startswith(os.path.normcase(os.path.realpath(store))):
            return True
    return False
