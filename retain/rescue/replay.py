"""The versions that one file has had, from all that transcripts show of it. No text is guessed."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import NamedTuple

from retain.agents.claude import loader
from retain.agents.claude.files_in_transcripts import Access, FileInTranscript, Replacement
from retain.base.markdown.front_matter import BOM
from retain.memory.notes.store import decode

# The lines that the client itself writes into a note's front matter, after an edit.
_STAMP = re.compile(r"\s*(?:metadata:|node_type:|originSessionId:|modified:|type:|name:|description:)")
_REMARKS = {
    Access.LOADED: "It is as the client loaded it, without any front matter or comments.",
    Access.LOADED_IN_PART: "It is only the part that the client loaded. Its end is missing.",
}
_DOUBTS = {
    Access.EDITED: "A later edit does not fit this text, and is missing.",
    Access.READ_IN_PART: "A later session read lines that this text lacks.",
    Access.LOADED_IN_PART: "A later session loaded lines that this text lacks.",
    Access.NAMED_IN_A_COMMAND: "A later shell command may have changed or removed it.",
}
_SAME_LINE_ENDS = str.maketrans("", "", f"\r{BOM}")


class RescuedVersion(NamedTuple):
    text: str
    session: str
    at: datetime  # when it was last seen so
    remark: str = ""  # on what it lacks for certain
    doubt: str = ""  # why it may lack later edits


def versions(appearances: Iterable[FileInTranscript], backup: Callable[[str], bytes | None]) -> list[RescuedVersion]:
    """Oldest first. `backup` reads one of the client's backups, if it is still there."""
    found: list[RescuedVersion] = []
    for seen in sorted(dict.fromkeys(appearances), key=lambda seen: seen.at):
        if seen.kind is Access.BACKED_UP:
            data = backup(seen.text)
            if data is None:
                continue
            seen = seen._replace(kind=Access.WRITTEN, text=decode(data))
        last = found[-1] if found else None
        new = _after(last, seen)
        if new and last and new.text == last.text:
            found[-1] = new
        elif new:
            found.append(new)
    return found


def _after(last: RescuedVersion | None, seen: FileInTranscript) -> RescuedVersion | None:
    whole = RescuedVersion(seen.text, seen.session, seen.at)
    if seen.kind is Access.WRITTEN:
        return whole
    if seen.kind is Access.READ:
        is_the_same = last and not last.remark and _plain(last.text) == _plain(seen.text)
        return whole._replace(text=last.text) if last and is_the_same else whole
    if seen.kind is Access.LOADED:
        if last and _as_loaded(last.text) == _as_loaded(seen.text):
            return last._replace(session=seen.session, at=seen.at, doubt="")
        return whole._replace(text=f"{seen.text}\n", remark=_REMARKS[seen.kind])
    # An edit of a text that may be out of date would give a version that never existed.
    is_an_edit = seen.kind is Access.EDITED and not (last and last.doubt)
    if is_an_edit and (text := _edited(last.text if last else "", seen)) is not None:
        return (last or whole)._replace(text=text, session=seen.session, at=seen.at)
    if seen.kind is Access.LOADED_IN_PART and (not last or last.remark == _REMARKS[seen.kind]):
        return whole._replace(text=f"{seen.text}\n", remark=_REMARKS[seen.kind])
    if not last or _agrees(last.text, seen):
        return None
    return last._replace(doubt=last.doubt or _DOUBTS[seen.kind])


def _agrees(text: str, seen: FileInTranscript) -> bool:
    if seen.kind is Access.LOADED_IN_PART:
        return _as_loaded(text).startswith(_as_loaded(seen.text))
    return seen.kind is Access.READ_IN_PART and _plain(seen.text) in _plain(text)


def _edited(text: str, seen: FileInTranscript) -> str | None:
    """None unless the edit fits, and gives the very lines that the client says it gave."""
    result: str | None = text.replace("\r\n", "\n")
    for replacement in seen.replacements:
        result = None if result is None else _replaced(result, replacement)
    if result is None:
        return None
    lines = {_spaced(line) for line in result.split("\n")}
    if not all(_spaced(line) in lines or _STAMP.match(line) for line in seen.added_lines):
        return None
    return result.replace("\n", "\r\n") if "\r\n" in text else result


def _replaced(text: str, replacement: Replacement) -> str | None:
    old, new = replacement.old.replace("\r\n", "\n"), replacement.new.replace("\r\n", "\n")
    if not old:  # this is how the tool makes a file
        return new
    if old not in text or (text.count(old) > 1 and not replacement.everywhere):
        return None
    if not new and not old.endswith("\n") and f"{old}\n" in text:  # the client takes the line's end too
        old += "\n"
    return text.replace(old, new)


def _plain(text: str) -> str:
    return text.translate(_SAME_LINE_ENDS).rstrip("\n")


def _spaced(line: str) -> str:
    """The client's diff has spaces for tabs."""
    return " ".join(line.removeprefix(BOM).split())


def _as_loaded(text: str) -> str:
    return "\n".join(line.text.rstrip() for line in loader.visible(text))
