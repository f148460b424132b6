"""The notes into which sections of an index move. A section that moves again goes into the note that it has."""

import re
from collections import Counter

from retain.base.markdown import front_matter, strip
from retain.memory.edit import added_blocks, entry_format
from retain.memory.edit.note_entries import MOVED_FIELD, moved_sections
from retain.memory.fit import parts
from retain.memory.index import pointers
from retain.memory.index.blocks import Block, Section
from retain.memory.index.parsed import Index
from retain.memory.notes.store import decode, encode
from retain.memory.split.successor_names import SuccessorNames

_UNTITLED = "From the top of the index"
_WORDS_IN_A_NAME, _WORDS_IN_A_LEAD = 5, 5
# What a block begins with, if that is set off: `**Deploys**` or `[Deploys](deploy.md)`.
_OWN_LEAD = re.compile(r"[^*\[]{0,12}?(?:\*\*([^*]{3,200})\*\*|\[([^\]]{3,200})\]\()")


class MovedNotes:
    def __init__(self, index: Index, sections: list[Section]) -> None:
        self._store = store = index.store
        earlier = {note.fields[MOVED_FIELD]: note.name for note in moved_sections(store)}
        self.earlier = set(earlier.values())
        # A new note must not become the target of a pointer that led nowhere.
        dead_names = (f"{pointer.target.removesuffix('.md')}.md" for pointer in index.dangling)
        names, seen = SuccessorNames([*store.files, *store.unread, *dead_names]), Counter[str]()
        self._keys: dict[Section, str] = {}
        self.names: dict[Section, str] = {}
        for section in sections:
            key = " > ".join(title_of(each, 100) for each in (section.parent, section) if each)
            seen[key] += 1
            self._keys[section] = key = key if seen[key] == 1 else f"{key} ({seen[key]})"
            start = " ".join(strip.links(section.title).split()[:_WORDS_IN_A_NAME])
            self.names[section] = earlier.get(key) or names.for_heading("more", start or "entries")

    def content(self, section: Section, blocks: list[Block], cue: str) -> bytes:
        """The section's note, with those of these blocks that it does not have yet."""
        newline = "\r\n" if b"\r\n" in self._store.index else "\n"
        text = decode(self._store.files.get(self.names[section], b""))
        if not text:
            fields = {"name": title_of(section, 100), "description": cue, MOVED_FIELD: self._keys[section]}
            text = front_matter.with_fields(newline, fields)
        present = parts.sections_of(Index(self._store.edited({self._store.index_name: encode(text)})))
        lines = added_blocks.lines_to_add(blocks, added_blocks.all_in(present))
        if lines and not text.endswith(newline * 2):
            text += newline if text.endswith("\n") else newline * 2
        while lines and not lines[-1].strip():
            lines.pop()
        return encode(text + "".join(f"{line}\n" for line in lines))


def title_of(section: Section, longest: int) -> str:
    return entry_format.label(section.title.replace("**", ""), longest) or _UNTITLED


def cue_of(texts: list[str], longest: int) -> str:
    """The first words of each text."""
    leads = dict.fromkeys(filter(None, map(_lead, texts[:12])))
    return entry_format.label("; ".join(leads), longest) or "Moved here from the index"


def _lead(text: str) -> str:
    start = text[len(pointers.bullet_of(text)) :][:400]
    own = _OWN_LEAD.match(start)
    words = strip.to_words(own[1] or own[2] if own else start).replace("*", "").replace("`", "").split()
    return " ".join(words[:_WORDS_IN_A_LEAD]).strip("#>:;,—–- ")
