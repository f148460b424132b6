"""The command that resumes a session."""

import os
import sys
from pathlib import Path

from retain.agents.protocol import Agent
from retain.system import shell


def command(agent: Agent, root: Path, session: str, cwd: str | None) -> str | None:
    resume = agent.resume_command(root, session)
    if not resume or not cwd or not os.path.isdir(cwd):
        return resume
    # cmd and Windows PowerShell share no way to join two commands.
    joint = "\n  " if sys.platform == "win32" else " && "
    return shell.command("cd", cwd) + joint + resume
