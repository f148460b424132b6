"""Where a client keeps its folder, and how to point it at another."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from retain.system import fs, shell


class Home(NamedTuple):
    default: str
    variable: str  # it names another folder
    below: str = ""  # the name of the client's folder in that one, if it is not that one itself

    def folder(self) -> Path:
        value = os.environ.get(self.variable)
        return fs.real(os.path.join(value, self.below) if value else self.default)

    def command_in(self, root: Path, *words: str) -> str:
        """The client's own command, working on this folder."""
        command = shell.command(*words)
        # The shells of Windows share no way to set a variable for one command.
        if sys.platform == "win32" or root == self.folder() or (self.below and root.name != self.below):
            return command
        return f"{self.variable}={shell.quote(root.parent if self.below else root)} {command}"
