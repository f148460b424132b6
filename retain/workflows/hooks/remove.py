"""`retain hooks remove`."""

from retain.workflows.hooks import settings_file
from retain.workflows.hooks.settings_file import Installed


def remove(present: Installed) -> None:
    settings_file.write(present.file, [])
