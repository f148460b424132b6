"""The index that results when some of its blocks stay, and the others move."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from typing import NamedTuple

from retain.base.markdown import plain_text
from retain.memory.edit.entry_format import Style
from retain.memory.fit import moved_notes
from retain.memory.fit.moved_notes import MovedNotes
from retain.memory.index.blocks import Block, BlockKind, Section
from retain.memory.index.parsed import Index
from retain.memory.index.pointers import FILE, WILDCARD
from retain.memory.index.rebuild import TIER_PREFACE, share_lines

OUR_HEADING = "More, in notes"
_LONGEST_CUE, _LONGEST_FOLDED_CUE, _LONGEST_TITLE = 100, 50, 70  # characters
_MOST_BLOCKS_FOR_A_CUE = 12  # the cue of a section is drawn from its first blocks


class Form(NamedTuple):
    """How much is left in the place of what has moved."""

    sections_to_a_line: int  # 0 where each heading stays
    has_names: bool  # whether the moved pointers still load; if not, the catalog has them


class SectionMove(NamedTuple):
    sections: list[Section]  # the first gives the note its name
    blocks: list[Block]  # with their headings and labels
    cue: str
    is_whole: bool


@dataclass
class Layout:
    lines: list[str] = field(default_factory=list)
    generated: list[str] = field(default_factory=list)  # those of the lines that are ours
    moves: list[SectionMove] = field(default_factory=list)
    named: set[str] = field(default_factory=set)


class Renderer:
    def __init__(
        self, index: Index, sections: list[Section], set_aside: set[Block], hidden: list[str], unlisted: list[str]
    ) -> None:
        """The notes that are `hidden` have a pointer only in a comment, and those that are `unlisted` have none."""
        self.sections, self.notes = sections, MovedNotes(index, sections)
        self._index, self._hidden, self._unlisted = index, hidden, unlisted
        self._line_end = "\r" if b"\r\n" in index.store.index else ""
        self.texts = {section: [each for each in section.texts if each not in set_aside] for section in sections}
        self._pointer = cache(self._written)
        self._cue = cache(_cue_of)

    def render(self, staying: set[Block], form: Form) -> Layout:
        result = Layout(named={name for block in staying for name in _targets(block)})
        standing = self._standing_sections(staying, form)
        result.named.update(name for each in standing if each.heading for name in _targets(each.heading))
        above: Section | None = None  # the last section that was written, if it is only a heading
        for is_standing, group in groupby(self.sections, standing.__contains__):
            run = list(group)
            if is_standing:
                for section in run:
                    self._add_section(result, section, staying, form)
                    above = None if self.texts[section] else section
            else:
                self._add_folded(result, run, above, form)
        names = self._names(result, self._hidden, form._replace(has_names=True))
        names += self._names(result, self._unlisted, form)
        if names:
            self._add_ours(result, ["", f"## {OUR_HEADING}", *names])
        if not form.has_names and not any(TIER_PREFACE in block.text for block in staying):
            self._add_ours(result, ["", TIER_PREFACE])
        return result

    def _standing_sections(self, staying: set[Block], form: Form) -> set[Section]:
        """Those whose heading stays. One that has only dead lines is set aside with them."""
        standing = set(self.sections[:1])
        parents = {section.parent for section in self.sections}
        for position, section in reversed(list(enumerate(self.sections))):
            texts = self.texts[section]
            is_title = position == 1 and not self.sections[0].texts
            has_hidden = not form.sections_to_a_line and any(block.kind is BlockKind.HIDDEN for block in section.blocks)
            was_bare = not section.texts and (section not in parents or form.sections_to_a_line <= 1)
            keeps_its_heading = bool(texts) and (not form.sections_to_a_line or is_title)
            has_content = has_hidden or not staying.isdisjoint(texts)
            if section in standing or has_content or was_bare or keeps_its_heading:
                standing |= {section, section.parent or section}
        return standing

    def _add_section(self, result: Layout, section: Section, staying: set[Block], form: Form) -> None:
        moved = [block for block in self.texts[section] if block not in staying]
        labels = {label for block in self.texts[section] if block in staying for label in block.labels}
        shown = [block for block in section.blocks if block in staying or block in labels or _is_fixed(block)]
        if section.heading:
            result.lines += section.heading.lines + section.heading.gap
        closing: list[Block] = []
        while shown and shown[-1].kind is BlockKind.RULE:
            closing.insert(0, shown.pop())
        for position, block in enumerate(shown):
            # A rule whose text has gone could make a heading of the line above it, or begin front matter.
            follows_a_blank_line = position > 0 and bool(shown[position - 1].gap)
            is_stray = block.kind is BlockKind.RULE and bool(moved) and not follows_a_blank_line
            if not is_stray:
                result.lines += block.lines + block.gap
        if moved:
            cue = self._cue(tuple(moved[:_MOST_BLOCKS_FOR_A_CUE]), _LONGEST_CUE)
            is_whole = len(moved) == len(self.texts[section])
            result.moves.append(SectionMove([section], _with_labels(section, moved), cue, is_whole))
            while shown and result.lines and not result.lines[-1].strip():
                result.lines.pop()
            is_after_a_list = not shown or not shown[-1].lines or shown[-1].lines[0].lstrip().startswith(("-", "*"))
            ours = self._stub(result, section, "More", cue) + self._names_in(result, moved, form)
            self._add_ours(result, ours if is_after_a_list else ["", *ours])
        if len(shown) + len(closing) < len(section.blocks) and (closing or section.blocks[-1].gap):
            self._add_ours(result, [""])
        for block in closing:
            result.lines += block.lines + block.gap

    def _add_folded(self, result: Layout, run: list[Section], above: Section | None, form: Form) -> None:
        """Sections that have moved with their headings."""
        run = [section for section in run if self.texts[section] or not section.texts]
        ours, step = [], form.sections_to_a_line or 1
        for part in (run[start : start + step] for start in range(0, len(run), step)):
            blocks = [block for each in part for block in _with_labels(each, self.texts[each] + _comments_in(each))]
            title = moved_notes.title_of(part[0], _LONGEST_TITLE)
            if len(part) == 1:
                cue = self._cue(tuple(self.texts[part[0]][:12]), _LONGEST_FOLDED_CUE)
            else:
                cue = self._cue(tuple(filter(None, (each.heading for each in part[1:13]))), 2 * _LONGEST_CUE)
            result.moves.append(SectionMove(part, blocks, cue, is_whole=True))
            ours += self._stub(result, part[0], title, cue)
        ours += self._names_in(result, (block for each in run for block in _with_labels(each, self.texts[each])), form)
        if ours:
            is_under_its_parent = above is not None and all(section.is_within(above) for section in run)
            heading = f"{'#' * min(section.level for section in run)} {OUR_HEADING}"
            self._add_ours(result, [*([] if is_under_its_parent else ["", heading]), *ours, ""])

    def _stub(self, result: Layout, section: Section, title: str, cue: str) -> list[str]:
        name = self.notes.names[section]
        if name in result.named:  # from an earlier fit
            return []
        result.named.add(name)
        return [f"- [{title}]({plain_text.escape_target(name)}) — {cue}"]

    def _names_in(self, result: Layout, blocks: Iterable[Block], form: Form) -> list[str]:
        return self._names(result, (name for block in blocks for name in _targets(block)), form)

    def _names(self, result: Layout, names: Iterable[str], form: Form) -> list[str]:
        notes = self._index.store.notes
        new = [name for name in dict.fromkeys(names) if name not in result.named]
        if not form.has_names:
            new = [name for name in new if name in notes and notes[name].indexing == "always"]
        result.named.update(new)
        return share_lines(list(map(self._pointer, new)))

    def _written(self, name: str) -> str:
        note = self._index.store.notes.get(name)
        if note:
            return Style(form=FILE).pointer(note, self._index.names)
        return name if "*" in name else f"[{plain_text.to_words(name)}]({plain_text.escape_target(name)})"

    def _add_ours(self, result: Layout, lines: list[str]) -> None:
        for line in lines:
            if line or (result.lines and result.lines[-1].strip()):
                result.lines.append(line + self._line_end)
                result.generated.append(line)


def _cue_of(blocks: tuple[Block, ...], longest: int) -> str:
    return moved_notes.cue_of([block.text for block in blocks], longest)


def _is_fixed(block: Block) -> bool:
    return block.kind in (BlockKind.HIDDEN, BlockKind.RULE)


def _comments_in(section: Section) -> list[Block]:
    return [block for block in section.blocks if block.kind is BlockKind.HIDDEN]


def _targets(block: Block) -> list[str]:
    """The files that a block points to. A wildcard stays one."""
    targets: list[str] = []
    for pointer in block.pointers:
        if pointer.notes:
            targets += [pointer.target] if pointer.style == WILDCARD else pointer.notes
    return targets


def _with_labels(section: Section, moved: list[Block]) -> list[Block]:
    wanted = {section.heading, *moved, *(label for block in moved for label in block.labels)}
    return [block for block in (section.heading, *section.blocks) if block and block in wanted]
