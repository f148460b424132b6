"""The table of commands, and the one error handler. A command imports only its own module."""

import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from retain import __version__
from retain.cli.page import tell
from retain.errors import FAILED, INTERRUPTED, RetainError, cause
from retain.system import fs

# The words of a command: its module and function, and an example.
COMMANDS = {
    "status": ("status:status", ""),
    "plan": ("planning:plan", "--older-than 7d --files"),
    "init": ("setup:init", "--archive /mnt/backup/claude --older-than 14d"),
    "apply": ("applying:apply", "--older-than 7d"),
    "undo": ("undoing:undo", "--touch"),
    "explain": ("status:explain", "history.jsonl"),
    "context": ("context:context", "~/work/app"),
    "pin": ("sessions:pin", "0a1b2c3d"),
    "unpin": ("sessions:unpin", "0a1b2c3d"),
    "archive list": ("runs:list_runs", "--sessions"),
    "archive show": ("runs:show", "20260331"),
    "archive search": ("runs:search", '"flaky test" --since 2026-01-01'),
    "archive restore": ("sessions:restore", "0a1b2c3d"),
    "archive verify": ("upkeep:verify", ""),
    "archive prune": ("upkeep:prune", "--older-than 52w"),
    "schedule install": ("schedule:install", "--at 03:30"),
    "schedule status": ("schedule:status", ""),
    "schedule run": ("schedule:run", ""),
    "schedule remove": ("schedule:remove", ""),
    "hooks install": ("hooks:install", "--ask"),
    "hooks status": ("hooks:status", ""),
    "hooks remove": ("hooks:remove", ""),
    "memory check": ("check:check", "--all"),
    "memory snapshot": ("snapshot:snapshot", ""),
    "memory log": ("log:log", "--pointer deploy-traps"),
    "memory diff": ("log:diff", "--from 2d"),
    "memory restore": ("restoring:restore", "deploy-traps.md --at 2d"),
    "memory index": ("indexing:index", "--rebuild --lift"),
    "memory report": ("reporting:report", ""),
    "memory retire": ("retiring:retire", 'ticket-481 --reason "shipped in 2.3"'),
    "memory split": ("splitting:split", "skills/handbook/SKILL.md"),
    "memory recall": ("recall:recall", '"why do deploys hang"'),
}
GROUPS = {
    "": "Archive Claude Code's transcripts with an undo, and never lose its memory notes.",
    "archive": "List, search, restore, verify and prune what was archived.",
    "schedule": "Run unattended, and see that it works.",
    "hooks": "Have each session check and record its memory.",
    "memory": "Check, record, restore and tidy memory stores.",
}


def _version(wanted: bool) -> None:
    if wanted:
        print(f"retain {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def _example(words: str) -> str:
    return f"\b\nExample:\n  retain {words} {COMMANDS[words][1]}".rstrip()


def _group(first: str, help: str, completion: bool = False) -> typer.Typer:
    return typer.Typer(
        help=help,
        epilog=_example(first),
        add_completion=completion,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def build(arguments: list[str]) -> typer.Typer:
    named = [words for words in COMMANDS if words.split() == arguments[: len(words.split())]]
    app = _group("plan", GROUPS[""], completion=not named)
    app.callback()(_root)
    groups = {"": app}
    for words in named or COMMANDS:
        group, _, name = words.rpartition(" ")
        if group not in groups:
            groups[group] = _group(words, GROUPS[group])
            app.add_typer(groups[group], name=group)
        module, function = COMMANDS[words][0].split(":")
        groups[group].command(name, epilog=_example(words))(getattr(import_module(f"retain.cli.{module}"), function))
    return app


def run(arguments: list[str]) -> int:
    if sys.stdout is None or sys.stderr is None:  # pythonw
        sys.stdout = sys.stderr = io.StringIO()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a legacy code page lacks most characters
    try:
        typer.main.get_command(build(arguments)).main(arguments, prog_name="retain")
    except SystemExit as end:
        return int(end.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except RetainError as error:
        tell(str(error), stream=sys.stderr)
        return error.exit_code
    except OSError as error:
        place = f"{fs.plain(os.fsdecode(error.filename))}: " if isinstance(error.filename, str | os.PathLike) else ""
        tell(f"{place}{cause(error)}. Check its permissions and the free space, and try again.", stream=sys.stderr)
    return FAILED
