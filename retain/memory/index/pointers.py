"""The pointers in a text, in every syntax that indexes use."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from retain.memory.notes.resolve import Names
from retain.text.markdown.fences import prose_lines as prose_lines

LINK, WIKI, FILE, STEM, WILDCARD = "link", "wiki", "file", "stem", "wildcard"
BULLET = re.compile(r"\ufeff?[\s>]*(?:(?:[-*+•]|\d+[.)])\s+(?:\[[ xX]\]\s+)?)?")
_MARKED = (
    r"\[\[(?P<wiki>[^\s\[\]|#][^\[\]|#]{0,200})(?:[|#][^\[\]]{0,300})?\]\]"
    r"|\[(?P<title>(?:[^\[\]\\]|\\.|\[[^\[\]]{0,99}\]){0,500})\]"
    r"\(\s*(?:<(?P<angled>[^<>]{1,500})>|(?P<link>(?:[^()]|\([^()]{0,99}\)){1,500}))\)"
    r"|`(?P<code>[^`]{1,300})`"
)
_WORD = r"(?:[\w~][\w\u0300-\u036f./\\+@~-]*|\*(?=[-_.\w]+\.md\b))(?:\*(?!\*)[\w.-]*)?"
_TOKEN = re.compile(rf"{_MARKED}|(?P<url>\w+://\S+)|(?P<word>{_WORD})")
_WHOLE_WORD = re.compile(_WORD)
_DIVIDER = re.compile(r"[*_]*:[*_]*(?:\s|$)|：|\s(?:[-–—→]|--|->)(?:\s|$)|—")
_BEFORE_NAME = re.compile(r"(?:^|[,;·•|、，；]|\s/|\sand)[\s*_]*$")
_AFTER_NAME = re.compile(r"[*_.…]*\s*(?:$|[,;·•|、，；(（]|/\s|and\s)")
_HOOK = re.compile(r"\s[—–-]\s|—")
_NEXT_ENTRY = re.compile(r"[·•|;][\s*_]*$")
_ASCII_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_./-]*[A-Za-z0-9]")
_ASIDE = re.compile(r"\([^()]*\)")


class Pointer(NamedTuple):
    line: int
    start: int
    end: int
    style: str
    target: str  # as written
    notes: tuple[str, ...]
    listed: bool  # it stands as an entry, and is not only mentioned
    title: str = ""


def in_text(text: str, names: Names, folder: str = "") -> list[Pointer]:
    return [pointer for number, line in prose_lines(text) for pointer in on_line(number, line, names, folder)]


def on_line(number: int, line: str, names: Names, folder: str = "") -> list[Pointer]:
    """A marked link always counts. A bare name counts where an entry stands, or if it is unmistakably a note's."""
    lead = BULLET.match(line).end()  # type: ignore[union-attr]
    tokens = list(_TOKEN.finditer(line, lead))
    found = [pointer for token in tokens if (pointer := _read(number, token, names, folder))]
    found = _demote_links(line, lead, found)
    if all(pointer.style in (LINK, WIKI) for pointer in found):
        return found
    # Marked text may hold any separator, so it is blanked out before the line's shape is read.
    shape = list(line)
    for token in tokens:
        if token.lastgroup != "word":
            shape[token.start() : token.end()] = "x" * len(token[0])
    standing = _standing(_ASIDE.sub(lambda aside: "(" + " " * (len(aside[0]) - 1), "".join(shape)), lead, found)
    has_company = any(pointer.notes and pointer.style not in (LINK, WIKI) for pointer in standing)
    stands = set(standing)
    result = []
    for pointer in found:
        if pointer.style in (LINK, WIKI):
            result.append(pointer)
        elif pointer.notes and (pointer in stands or pointer.style != STEM or _is_slug(pointer.target)):
            result.append(pointer._replace(listed=pointer in stands))
        elif pointer in stands and not pointer.notes and _was_meant(pointer, line, lead, has_company, names):
            result.append(pointer)
    return result


def _demote_links(line: str, lead: int, found: list[Pointer]) -> list[Pointer]:
    """A link deep in a sentence, or in another entry's hook, is a mention. One that leads nowhere may be code."""
    result: list[Pointer] = []
    first = None
    for pointer in found:
        if pointer.style in (LINK, WIKI):
            before = line[max(lead, pointer.start - 400) : pointer.start]
            if first:
                is_mention = not _NEXT_ENTRY.search(before) and (
                    not first.listed or _HOOK.search(line, first.end, pointer.start)
                )
            else:
                is_mention = not _BEFORE_NAME.search(before) and len(_DIVIDER.split(before)[-1].split()) > 4
            is_word = not pointer.target.lower().endswith(".md") and not _is_slug(pointer.target)
            if (
                not pointer.notes
                and is_word
                and (before[-1:].isalnum() or re.search(r"\b(?:uses?|a|an|the) $", before))
            ):
                continue
            pointer = pointer._replace(listed=not is_mention)
            first = first or pointer
        result.append(pointer)
    return result


def _read(number: int, token: re.Match[str], names: Names, folder: str) -> Pointer | None:
    start, end = token.span()
    kind = token.lastgroup
    if kind == "wiki":
        target = token["wiki"].strip().rstrip("\\")
        path = names.inside(target, folder)
        note = names.wiki(path) or names.wiki(target) if path else names.wiki(target)
        return Pointer(number, start, end, WIKI, target, (note,) if note else (), True) if note or path else None
    if kind in ("link", "angled"):
        raw = re.sub(r"""\s+["'].*["']$""", "", token[kind].strip())
        target = unquote(raw.partition("#")[0])
        path = names.inside(target, folder) if target else None
        note = path and (names.file(path) or names.file(f"{path}.md") or names.file(names.inside(raw, folder) or ""))
        if not note and (not path or not re.search(r"\.md$|^[^./]+$", path, re.IGNORECASE)):
            return None
        return Pointer(number, start, end, LINK, target, (note,) if note else (), True, token["title"])
    if kind == "url":
        return None
    if kind == "code":
        return _read_word(number, start, end, token["code"], names, folder)
    word = token["word"].rstrip(".-/\\_")
    word = word if word.endswith(("_*", "-*")) or "*." in word else word.rstrip("*")
    whole = _read_word(number, start, start + len(word), word, names, folder)
    if (whole and whole.notes) or (word.isascii() and word[:1] != "_"):
        return whole
    # A name in italics, or in a script that puts no space around it.
    for part in _ASCII_NAME.finditer(word):
        inner = _read_word(number, start + part.start(), start + part.end(), part[0], names, folder)
        if inner and inner.notes and not re.match(r"[\u00c0-\u2fff]", word[part.end() :] or word[: part.start()][-1:]):
            return inner
    return whole


def _read_word(number: int, start: int, end: int, word: str, names: Names, folder: str) -> Pointer | None:
    if word.lower().endswith(".md") or "*" in word:
        path = names.inside(word, folder)
        if not path or (" " in word and not names.file(path)):
            return None
        if "*" in word:  # `*.md` alone speaks of files in general
            notes = names.matching(path) if re.search(r"\w\w", path.removesuffix(".md")) else []
            return Pointer(number, start, end, WILDCARD, word, tuple(notes), True) if notes else None
        note = names.file(path) or (names.stem(path[:-3]) if "/" not in path else None)
        return Pointer(number, start, end, FILE, word, (note,) if note else (), True)
    if _is_slug(word):
        note = names.stem(word.removeprefix("memory/"))
        is_name = note or (_WHOLE_WORD.fullmatch(word) and not re.search(r"[./\\]", word))
        return Pointer(number, start, end, STEM, word, (note,) if note else (), True) if is_name else None
    note = names.stem(word)
    # An ordinary word must be spelled exactly as the note is.
    is_exact = note and note[:-3].rpartition("/")[2] == word
    return Pointer(number, start, end, STEM, word, (note,), True) if note and is_exact else None


def _is_slug(word: str) -> bool:
    return ("-" in word or "_" in word) and any(map(str.isalpha, word))


def _standing(shape: str, lead: int, found: list[Pointer]) -> list[Pointer]:
    """The names that stand as entries: those before the line's dash or colon, else those after it."""
    if shape.lstrip("\ufeff ").startswith("#"):
        return [pointer for pointer in found if pointer.style == FILE and pointer.notes]

    def between(start: int, end: int) -> list[Pointer]:
        return [
            p
            for p in found
            if start <= p.start and p.end <= end and shape[p.start] != " "
            if _BEFORE_NAME.search(shape[start : p.start][-400:].replace("(", " "))
            and _AFTER_NAME.match(shape, p.end, end)
        ]

    divider = _DIVIDER.search(shape, lead)
    head = between(lead, divider.start() if divider else len(shape))
    if not divider:
        return head
    further = _DIVIDER.search(shape, divider.end())
    tail = between(divider.end(), further.start() if further else len(shape))
    is_entry = any(p.style != STEM or (p.notes and (_is_slug(p.target) or ":" not in divider[0])) for p in head)
    return head if is_entry or not any(p.notes or p.style == FILE for p in tail) else tail


def _was_meant(pointer: Pointer, line: str, lead: int, has_company: bool, names: Names) -> bool:
    """Whether a bare name that fits no note is a pointer all the same, and not a word or a project's document."""
    leads = not line[lead : pointer.start].strip("*_| ")
    if pointer.style == FILE:
        is_document = pointer.target.rpartition("/")[2][:-3].isupper()
        return not is_document and (
            has_company or (leads and not line[pointer.end :].lstrip().startswith(("and", ",")))
        )
    if "|" in line[: lead + 1] and not leads:
        return False
    return has_company or (leads and bool(names.likely(pointer.target)) and len(pointer.target) > 5)
