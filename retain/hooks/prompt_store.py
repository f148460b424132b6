"""Which store a prompt is for. That is slow to work out, so the prompt hook remembers it."""

from pathlib import Path

from retain.agents.claude import settings
from retain.agents.claude import stores as client_stores
from retain.base import config, fs
from retain.memory.stores import open_stores


def depends_on(project: str) -> list[str]:
    """The files and folders whose change may change the answer."""
    claude_dir, place = client_stores.claude_folder(), fs.real(project)
    paths = [
        config.path(),
        settings.user_file(claude_dir),
        *settings.project_files(place),
        *settings.managed_files(),
        *(folder / ".git" for folder in (place, *place.parents)),
        client_stores.of_project(claude_dir, place),
    ]
    return list(map(str, paths))


def find(project: str) -> tuple[str | None, tuple[int, int, str]]:
    """The store, unless memory is switched off, and the loader's cap."""
    stores = open_stores(None)
    is_off = client_stores.why_off(client_stores.settings_for(stores.claude_dir, Path(project)))
    return None if is_off else str(stores.store(None, Path(project))), stores.settings.cap
