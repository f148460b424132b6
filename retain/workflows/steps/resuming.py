"""The command that resumes a session."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from retain.agents.protocol import Agent, Resumable
from retain.system import shell


def command(agent: Agent, root: Path, session: str, cwd: str | None, path: str, chunks: Iterable[bytes]) -> str | None:
    """`path` and `chunks` are those of its transcript. Each further line of the result begins with two spaces."""
    opening = b""
    with suppress(OSError):  # whatever reads the transcript reports that
        opening = next(filter(None, chunks), b"")
    resume = agent.resume_command(root, Resumable(session, path, opening))
    if not resume or not cwd or not os.path.isdir(cwd):
        return resume
    # cmd and Windows PowerShell share no way to join two commands.
    joint = "\n  " if sys.platform == "win32" else " && "
    return shell.command("cd", cwd) + joint + resume
