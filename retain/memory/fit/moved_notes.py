"""The notes into which sections of an index move. A section that moves again goes into the note that it has."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from retain.base.markdown import front_matter, plain_text
from retain.memory.edit import entry_format, line_editor
from retain.memory.edit.note_entries import MOVED_FIELD, moved_sections
from retain.memory.index import blocks, pointers
from retain.memory.index.blocks import Block, BlockKind, Section
from retain.memory.index.parsed import Index
from retain.memory.notes.store import decode, encode
from retain.memory.split.successor_names import SuccessorNames

_UNTITLED = "From the top of the index"
_WORDS_IN_A_NAME, _WORDS_IN_A_LEAD = 5, 5
# What a block begins with, if that is set off: `**Deploys**` or `[Deploys](deploy.md)`.
_OWN_LEAD = re.compile(r"[^*\[]{0,12}?(?:\*\*([^*]{3,200})\*\*|\[([^\]]{3,200})\]\()")

_MOST_LINES = 20  # a longer block may be divided
_CHILD_ITEM = re.compile(r"(\s+)(?:[-*+•]|\d{1,9}[.)])\s")
_TABLE_RULE = re.compile(r"\|[\s:|-]++")
_ENDS_A_SENTENCE = re.compile(r"[.!?。][*_`)\s]*+$")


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
            start = " ".join(plain_text.without_links(section.title).split()[:_WORDS_IN_A_NAME])
            self.names[section] = earlier.get(key) or names.for_heading("more", start or "entries")

    def content(self, section: Section, blocks: list[Block], cue: str) -> bytes:
        """The section's note, with those of these blocks that it does not have yet."""
        newline = "\r\n" if b"\r\n" in self._store.index else "\n"
        text = decode(self._store.files.get(self.names[section], b""))
        if not text:
            fields = {"name": title_of(section, 100), "description": cue, MOVED_FIELD: self._keys[section]}
            text = front_matter.with_fields(newline, fields)
        present = sections_of(Index(self._store.edited({self._store.index_name: encode(text)})))
        lines = line_editor.lines_to_add(blocks, line_editor.blocks_in(present))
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
    words = plain_text.to_words(own[1] or own[2] if own else start).replace("*", "").replace("`", "").split()
    return " ".join(words[:_WORDS_IN_A_LEAD]).strip("#>:;,—–- ")


# The parts in which a section may move. They are its blocks, except where those are too large, or belong together.


def sections_of(index: Index) -> list[Section]:
    sections = blocks.sections_of(index)
    for section in sections:
        divided = [part for block in section.blocks for part in _divided(block)]
        section.blocks = list(_with_details_whole(divided))
    return sections


def _divided(block: Block) -> list[Block]:
    """A long table has rows, a long list item has children, and a long paragraph has lines that end a sentence."""
    lines = block.lines
    has_code = any(line.lstrip().startswith(("```", "~~~")) for line in lines)
    if block.kind is not BlockKind.TEXT or len(lines) <= _MOST_LINES or has_code:
        return [block]
    if _TABLE_RULE.fullmatch(lines[1]):
        return _under_a_head(block, _cut(block, lambda position: position > 1))
    if child := next(filter(None, map(_CHILD_ITEM.match, lines[1:])), None):

        def begins_a_child(position: int) -> bool:
            item = _CHILD_ITEM.match(lines[position])
            return item is not None and item[1] == child[1]

        return _under_a_head(block, _cut(block, begins_a_child))
    return _cut(block, lambda at: bool(_ENDS_A_SENTENCE.search(lines[at - 1][-20:]) and lines[at][:1].strip()))


def _cut(block: Block, begins_a_part: Callable[[int], bool]) -> list[Block]:
    parts: list[Block] = []
    part_on_line = {}
    for position, line in enumerate(block.lines):
        if not position or begins_a_part(position):
            parts.append(Block(BlockKind.TEXT, block.number + position, [], label=block.label))
        parts[-1].lines.append(line)
        part_on_line[block.number + position] = parts[-1]
    for pointer in block.pointers:
        part_on_line[pointer.line].pointers.append(pointer)
    parts[-1].gap = block.gap
    return parts


def _under_a_head(block: Block, parts: list[Block]) -> list[Block]:
    """The first part labels the others, so it is repeated wherever they go."""
    head, *others = parts
    if head.pointers or not others:
        return [block]
    head.kind = BlockKind.LABEL
    for part in others:
        part.label = head
    return parts


def _with_details_whole(parts: list[Block]) -> Iterator[Block]:
    """All from `<details>` to `</details>` is one part."""
    inside: list[Block] = []
    depth = 0
    for part in parts:
        depth += part.text.count("<details") - part.text.count("</details>")
        inside.append(part)
        if depth <= 0:
            yield _joined(inside) if len(inside) > 1 else part
            inside, depth = [], 0
    yield from inside


def _joined(parts: list[Block]) -> Block:
    lines = [line for part in parts[:-1] for line in (*part.lines, *part.gap)] + parts[-1].lines
    pointers = [pointer for part in parts if part.kind is not BlockKind.HIDDEN for pointer in part.pointers]
    return Block(BlockKind.TEXT, parts[0].number, lines, parts[-1].gap, pointers, parts[0].label)
