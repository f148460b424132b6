"""Where a client keeps its folder, and how to point it at another."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from retain.base import fs, shell


class ClientCommand(NamedTuple):
    words: tuple[str, ...]
    variables: dict[str, str]  # they point the client at another folder than its usual one

    @property
    def text(self) -> str:
        # The shells of Windows share no way to set a variable for one command.
        variables = {} if sys.platform == "win32" else self.variables
        settings = [f"{name}={shell.quote(value)}" for name, value in variables.items()]
        return " ".join([*settings, shell.command(*self.words)])


class Home(NamedTuple):
    default: str
    variable: str  # it names another folder
    below: str = ""  # the name of the client's folder in that one, if it is not that one itself

    def folder(self) -> Path:
        value = os.environ.get(self.variable)
        return fs.real(os.path.join(value, self.below) if value else self.default)

    def command_in(self, root: Path, *words: str) -> ClientCommand:
        """The client's own command, working on this folder."""
        if root == self.folder() or (self.below and root.name != self.below):
            return ClientCommand(words, {})
        return ClientCommand(words, {self.variable: str(root.parent if self.below else root)})
