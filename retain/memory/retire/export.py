"""A note as a file outside its store: a skill, or a page in a repository."""

from pathlib import Path

from retain.agents.claude.store_layout import SKILL_FILE
from retain.base.markdown import front_matter
from retain.memory.edit import entry_format
from retain.memory.notes.store import Note, encode


def is_skill(target: Path) -> bool:
    return target.name == SKILL_FILE


def text_for(note: Note, target: Path) -> bytes:
    body = note.body.lstrip("\r\n")
    if is_skill(target):
        fields = {"name": target.parent.name, "description": note.description or entry_format.cue_for(note)}
        return encode(front_matter.with_fields("", fields) + f"\n{body}")
    title = "" if body.startswith("#") else f"# {entry_format.title(note)}\n\n"
    summary = f"{note.description}\n\n" if note.description else ""
    return encode(title + summary + body)
