"""Each link, file name and word on a line that may be a pointer, and the notes that it leads to."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from retain.base.markdown import links
from retain.memory.notes.resolve import Names

# The styles in which a pointer is written.
LINK = "link"  # [Deploy](deploy.md)
WIKI = "wiki"  # [[deploy]]
FILE = "file"  # deploy.md
STEM = "stem"  # deploy
WILDCARD = "wildcard"  # feedback_*.md

# "deploy", "memory/deploy-traps.md", "feedback_*.md" or "*_old.md". The stars of "**bold**" are no part of a word.
_WORD = re.compile(r"(?:[\w~][\w\u0300-\u036f./\\+@~-]*+|\*(?=[-.\w]+\.md\b))(?:\*(?!\*)[\w.-]*+)?")
# An address such as "https://example.org/a.md" is matched whole, so that no part of it is taken for a word.
_ADDRESS_OR_WORD = re.compile(rf"(?P<address>\w++://\S+)|{_WORD.pattern}")
# "deploy-traps.md" inside "_deploy-traps.md_" or "详见deploy-traps.md".
_ASCII_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_./-]*[A-Za-z0-9]")
# A letter of a script that puts spaces between words, such as the "é" of "café". "caf" is then no name of its own.
_SPACED_SCRIPT = re.compile(r"[\u00c0-\u2fff]")
# "gone.md" or "gone". A link to "logo.png" or "src/app" is not meant for a note.
_NOTE_TARGET = re.compile(r"\.md$|^[^./]++$", re.IGNORECASE)
# The dot of "v1.2-beta", or the slash of "and/or-else".
_PATH_MARK = re.compile(r"[./\\]")
# A wildcard must spell out two letters in a row, as "fe*.md" does. "*.md" speaks of files in general.
_TWO_LETTERS = re.compile(r"\w\w")
_LONGEST_CODE = 300  # A longer code span is a command or a sample, and never a name.


class Pointer(NamedTuple):
    line: int
    start: int
    end: int
    style: str
    target: str  # As it is written.
    notes: tuple[str, ...]  # A dangling pointer has none, and a wildcard may have several.
    listed: bool  # It stands as an entry, and is not only mentioned.
    title: str = ""

    @property
    def is_link(self) -> bool:
        return self.style in (LINK, WIKI)


def is_slug(word: str) -> bool:
    """Whether a word looks like the name of a file: "deploy-traps" or "mixer_bus", but not "deploy" or "2026-01"."""
    return ("-" in word or "_" in word) and any(map(str.isalpha, word))


class Candidates:
    """What one line may point to. Each is `listed` so far: its place on the line decides that later."""

    def __init__(self, number: int, line: str, start: int, names: Names, folder: str) -> None:
        self.found: list[Pointer] = []
        self.marked: list[tuple[int, int]] = []  # Where the links, code spans and addresses are.
        self._number = number
        self._line = line
        self._names = names
        self._folder = folder

        position = start
        for span in links.spans(line):
            if span.kind == links.TAIL:
                continue
            self.found += self._words_between(position, span.start)
            self.marked.append((span.start, span.end))
            if pointer := self._from_span(span):
                self.found.append(pointer)
            position = span.end
        self.found += self._words_between(position, len(line))

    def _pointer(self, start: int, end: int, style: str, target: str, note: str | None, title: str = "") -> Pointer:
        return Pointer(self._number, start, end, style, target, (note,) if note else (), True, title)

    def _from_span(self, span: links.Span) -> Pointer | None:
        if span.kind == links.INLINE:
            return self._from_link(span)
        if span.kind == links.WIKI:
            return self._from_wikilink(span)
        if len(span.target) > _LONGEST_CODE:
            return None
        return self._from_name(span.start, span.end, span.target)

    def _from_link(self, link: links.Span) -> Pointer | None:
        names, written = self._names, link.target.strip()
        without_fragment, _, _ = written.partition("#")
        target = unquote(without_fragment)
        path = names.inside(target, self._folder) if target else None
        if not path:
            return None
        # The last try is for a file that has a "#" or a "%" in its name.
        note = names.file(path) or names.file(f"{path}.md") or names.file(names.inside(written, self._folder) or "")
        if not note and not _NOTE_TARGET.search(path):
            return None
        return self._pointer(link.start, link.end, LINK, target, note, link.label)

    def _from_wikilink(self, link: links.Span) -> Pointer | None:
        target = link.target.strip().rstrip("\\")  # In a table it is written [[deploy\|Deploy]].
        path = self._names.inside(target, self._folder)
        note = self._names.wiki(path) if path else None
        note = note or self._names.wiki(target)
        if not note and not path:
            return None
        return self._pointer(link.start, link.end, WIKI, target, note)

    def _words_between(self, start: int, end: int) -> Iterator[Pointer]:
        stems = self._names.bare_stems
        for match in _ADDRESS_OR_WORD.finditer(self._line, start, end):
            word = match[0]
            # Most words are ordinary ones, and a large index has many, so they are passed over at once.
            if word.isalnum() and word.isascii() and word not in stems:
                continue
            if match["address"]:
                self.marked.append(match.span())
            elif pointer := self._from_word(match.start(), _without_punctuation(word)):
                yield pointer

    def _from_word(self, start: int, word: str) -> Pointer | None:
        whole = self._from_name(start, start + len(word), word)
        if whole and whole.notes:
            return whole
        # A name may be in italics, or in the midst of a script that puts no space around it.
        if word.startswith("_") or not word.isascii():
            for part in _ASCII_NAME.finditer(word):
                inner = self._from_name(start + part.start(), start + part.end(), part[0])
                if inner and inner.notes and not _runs_into_a_letter(word, part):
                    return inner
        return whole

    def _from_name(self, start: int, end: int, name: str) -> Pointer | None:
        if "*" in name or name.lower().endswith(".md"):
            return self._from_file_name(start, end, name)
        if is_slug(name):
            note = self._names.stem(name.removeprefix("memory/"))
            could_be_a_stem = note or (_WORD.fullmatch(name) and not _PATH_MARK.search(name))
            return self._pointer(start, end, STEM, name, note) if could_be_a_stem else None
        # An ordinary word must be spelled exactly as the note is.
        note = self._names.stem(name) if name in self._names.bare_stems else None
        if note and Names.bare_stem(note) == name:
            return self._pointer(start, end, STEM, name, note)
        return None

    def _from_file_name(self, start: int, end: int, name: str) -> Pointer | None:
        path = self._names.inside(name, self._folder)
        if not path:
            return None
        note = self._names.file(path)
        if " " in name and not note:  # It is a command, such as `cat a.md`.
            return None
        if "*" in name:
            notes = self._names.matching(path) if _TWO_LETTERS.search(path.removesuffix(".md")) else ()
            return Pointer(self._number, start, end, WILDCARD, name, notes, True) if notes else None
        if not note and "/" not in path:
            note = self._names.stem(Names.bare_stem(path))
        return self._pointer(start, end, FILE, name, note)


def _without_punctuation(word: str) -> str:
    """Takes off the full stop of "a.md.", and the star that ends "*italics*" but not that of "feedback_*"."""
    word = word.rstrip(".-/\\_")
    is_wildcard = word.endswith(("_*", "-*")) or "*." in word
    return word if is_wildcard else word.rstrip("*")


def _runs_into_a_letter(word: str, part: re.Match[str]) -> bool:
    """Judged by the character after the part, or at the end of the word by the one before it."""
    neighbour = part.end() if part.end() < len(word) else part.start() - 1
    return neighbour >= 0 and _SPACED_SCRIPT.match(word, neighbour) is not None
