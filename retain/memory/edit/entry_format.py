"""Writing a note's line in an index."""

import re
from collections import Counter
from typing import NamedTuple
from urllib.parse import quote

from retain.memory.index import index_only_facts, pointers
from retain.memory.index.parsed import Index
from retain.memory.index.pointers import FILE, LINK, STEM, WIKI, Pointer
from retain.memory.notes.resolve import Names
from retain.memory.notes.store import Note

_LONGEST_HOOK, _LONGEST_TITLE = 120, 60


class Style(NamedTuple):
    """How an index writes its entries. The default is what the client asks for."""

    bullet: str = "- "
    form: str = LINK
    folder: str = ""
    divider: str = " — "  # nothing, where entries have no hook
    end: str = ""
    separator: str = ""  # where a line holds several

    def pointer(self, note: Note, names: Names) -> str:
        target = self.folder + note.name
        text = {LINK: f"[{title(note)}]({target})", WIKI: f"[[{note.stem}]]", FILE: target, STEM: note.stem}[self.form]
        closing = self.bullet[len(self.bullet.rstrip("*_`")) :][::-1]
        found = pointers.on_line(0, f"- {closing[::-1]}{text}{closing}", names)
        is_sound = [pointer.notes for pointer in found] == [(note.name,)] and not (self.form == LINK and " " in target)
        link = f"[{title(note)}]({link_to(note.name)})"
        return text + closing if is_sound else link + closing

    def line(self, note: Note, names: Names, hook: str | None = None) -> str:
        hook = hook_for(note) if hook is None else hook
        return self.bullet + self.pointer(note, names) + (self.divider + hook) * bool(self.divider and hook) + self.end


def link_to(path: str) -> str:
    """Only what would break a link is escaped, so that a search still finds a name in any script."""
    return re.sub(r"[\s()<>%#:\\\[\]]", lambda match: quote(match[0], safe=""), path)


def _plain(text: str, longest: int) -> str:
    """Text that cannot turn into a pointer, a comment or a table cell."""
    text = " ".join(
        re.sub(r"[\[\]|\\]|<!--|-->|[\x00-\x1f\udc80-\udcff]", " ", re.sub(r"\]\([^()]*\)", " ", text)).split()
    )
    text = text if len(text) <= longest else (text[:longest].rpartition(" ")[0] or text[:longest]).rstrip(",;:") + " …"
    return text.replace("`", "") if text.count("`") % 2 else text


def title(note: Note) -> str:
    name = note.fields.get("name", "")
    text = name if " " in name else re.sub(r"[-_]+", " ", note.stem.rpartition("/")[2])
    return _plain(text[:1].upper() + text[1:], _LONGEST_TITLE) or "Note"


def hook_for(note: Note) -> str:
    trigger = next(filter(None, map(note.fields.get, ("trigger", "triggers", "when", "description"))), "")
    first = next((line for line in note.body[:2000].splitlines() if line.strip("#-*> \t")), "")
    return _plain(trigger or first.strip("#-*> \t"), _LONGEST_HOOK)


def style_of(listing: Index) -> Style:
    """That of most of its entries."""
    styles = Counter(
        style
        for number, found in listing.by_line.items()
        if (style := _style(listing.lines[number - 1].rstrip(), [p for p in found if p.listed and p.notes]))
    )
    return styles.most_common(1)[0][0] if styles else Style()


def _style(line: str, found: list[Pointer]) -> Style | None:
    if not found or found[0].style == pointers.WILDCARD or line.lstrip().startswith("#"):
        return None
    first = found[0]
    bullet = pointers.BULLET.match(line)[0].lstrip("\ufeff")  # type: ignore[index]
    folder = match[0] if (match := re.match(r"\./|memory/", first.target)) else ""
    between = line[first.end : found[1].start] if len(found) > 1 else ""
    if several := re.fullmatch(r"(?:\s*\([^()]*\))?(\s*[,;·•、]\s*)", between):
        return Style(bullet, first.style, folder, "", "", several[1])
    marks = re.search(r"[*_]*$", line[len(bullet) : first.start])[0] + ("`" if line[first.start] == "`" else "")  # type: ignore[index]
    if line.lstrip().startswith("|"):
        return Style("| " + marks, first.style, folder, " | ", " |")
    divider = re.match(r"[*_]*(\s*(?:[-–—→:]|--|->)\s+)", line[first.end :])
    has_hook = bool(index_only_facts.hook_of(line, found))
    return Style(bullet + marks, first.style, folder, divider[1] if divider else " — " * has_hook)
