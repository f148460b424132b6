"""Transcripts with no message, which make Gemini CLI delete the real chat of the same id."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from retain.agents.protocol import TranscriptFile
from retain.agents.reading import Reading
from retain.archive import blobs
from retain.archive.holders import Stored
from retain.base import fs, units
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.folder_contents import Survey
from retain.sessions.policy import TRANSCRIPT


def left_out(folder: AgentFolder, found: Survey, files: list[Stored]) -> tuple[list[Stored], list[str]]:
    """The files without each stub whose session has another transcript. Also returns what to say."""
    if not folder.agent.sweeps_beside_a_stub:
        return files, []
    coming = {file.entry.path: file for file in files if file.entry.role == TRANSCRIPT}
    keys = {path: file.entry.key for path, file in coming.items()}
    restored = set(keys.values())
    in_place = (file for session in found.sessions if session.key in restored for file in session.files)
    present = {file.path: file.session or file.path for file in in_place if file.role == TRANSCRIPT}
    keys |= present
    counts = Counter(keys.values())

    def is_a_stub(path: str) -> bool:
        with suppress(OSError):  # the restore reports a file that cannot be read
            if path not in present:
                return _has_no_message(folder, path, coming[path].read())
            with fs.open_regular(folder.tree.at(path), follow=False) as file:
                return _has_no_message(folder, path, blobs.chunks(file))
        return False

    empty = {path for path, key in keys.items() if counts[key] > 1 and is_a_stub(path)}
    with_a_chat = {key for path, key in keys.items() if path not in empty}
    stubs = {path for path in empty if keys[path] in with_a_chat}
    harm = f"A file with no message makes {folder.agent.title} delete the chat of the same id."
    said = []
    if staying := sorted(stubs - present.keys()):
        said.append(f"{harm} So {units.some(staying, 2)} stays in the archive.")
    if in_the_way := sorted(stubs & present.keys()):
        said.append(
            f"{harm} Before you start it, delete {units.some([str(folder.root / path) for path in in_the_way])}."
        )
    return [file for file in files if file.entry.path not in stubs], said


def _has_no_message(folder: AgentFolder, path: str, chunks: Iterable[bytes]) -> bool:
    file = TranscriptFile(path, None, is_main=True, message_types=folder.policy.message_types)
    return next(iter(Reading(folder.agent, file).messages(chunks)), None) is None
