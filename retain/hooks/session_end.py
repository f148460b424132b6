"""The hook that copies a session as it ends. The client shows nothing of its answer, so it gives none."""

import threading
from contextlib import suppress

from retain import config, state
from retain.agents.claude import stores as client_stores
from retain.archive.runs import Archive
from retain.errors import RetainError
from retain.system import fs


def copy_session(id: str) -> None:
    """Nothing is copied unless copies are on or the session is pinned, nor while the drive is away."""
    settings, root = config.load(), client_stores.claude_folder()
    is_pinned = False
    with suppress(RetainError):  # the other hooks report damaged state, which must not cost this copy
        is_pinned = id.lower() in state.load().of(root).pins
    archive = Archive(fs.real(settings.archive)) if settings.archive else None
    if archive and archive.exists and (settings.copy_recent or is_pinned):
        _copy(archive, id, is_pinned)


def _copy(archive: Archive, id: str, is_pinned: bool) -> None:
    """Its imports are slow, and most sessions of a user without copies need none of them."""
    from retain.classify import one_session
    from retain.retention import copying
    from retain.workflows.steps.agent_folder import open_claude_folder
    from retain.workflows.steps.copying import copy_into

    folder = open_claude_folder()
    if session := one_session.find(folder.root, folder.policy, id):
        wanted = copying.of_sessions([session], kept=is_pinned)
        copy_into(folder, archive, wanted, folder.config.compress, threading.Event(), lambda size: None)
