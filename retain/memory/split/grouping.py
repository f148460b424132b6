"""Which sections go to which successor, and under what name."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from retain.errors import RetainError
from retain.system import formats
from retain.system.names import fold_case
from retain.text.markdown.outline import Heading, Outline, Section

Groups = dict[str, list[Section]]  # by file name

_LONGEST_PART, _LONGEST_NAME = 60, 200  # bytes
_NOT_ON_WINDOWS = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^(?:con|prn|aux|nul|(?:com|lpt)[\d¹²³]) *\.', re.I)
_LOADED_BY_NAME = ("claude.md", "claude.local.md", "agents.md", "skill.md", "memory.md")


def _key(name: str) -> str:
    """Equal for two names that some volume takes for one. Windows compares in upper case."""
    return fold_case(name.upper())


def _part(text: str) -> str:
    kept = (c if unicodedata.category(c)[0] in "LNM" else " " for c in unicodedata.normalize("NFC", text.lower()))
    return "-".join("".join(kept).split()).encode()[:_LONGEST_PART].decode(errors="ignore").rstrip("-")


def by_heading(sections: list[Section], stem: str, existing: Iterable[str]) -> Groups:
    """The original's name leads, so no heading can yield a name that Windows reserves or that the client loads."""
    taken, groups = set(map(_key, existing)), {}
    for section in sections:
        base = f"{_part(stem) or 'part'}-{_part(section.heading.title) or 'section'}"
        name, count = f"{base}.md", 1
        while _key(name) in taken:
            count += 1
            name = f"{base}-{count}.md"
        taken.add(_key(name))
        groups[name] = [section]
    return groups


def from_file(path: Path, outline: Outline, sections: list[Section], existing: Iterable[str]) -> Groups:
    """A heading that is spelled out comes before any wildcard. Of two wildcards, the first wins."""
    wanted = _read(path)
    owners: dict[Section, str] = {}
    for key, patterns in wanted.items():
        for pattern in patterns:
            for section in (section for section in sections if _is(section.heading, pattern)):
                if owners.setdefault(section, key) != key:
                    raise _fault(path, key, f'has "{pattern}", which `{owners[section]}` has too')
    for key, patterns in wanted.items():
        for pattern in patterns:
            if not any(_is(section.heading, pattern) for section in sections):
                fitting = [section for section in sections if _fits(section.heading, pattern)]
                if not fitting:
                    raise _fault(path, key, f'has "{pattern}", which {_miss(pattern, outline, sections)}')
                owners |= {section: key for section in fitting if section not in owners}
    taken, groups = set(map(_key, existing)), {}
    for key in wanted:
        name = f"{key[:-3] if key.lower().endswith('.md') else key}.md"
        if _NOT_ON_WINDOWS.search(name) or name[0] in ". " or len(name.encode()) > _LONGEST_NAME:
            raise _fault(path, key, "is not a file name that every system allows")
        if name.lower() in _LOADED_BY_NAME:
            raise _fault(path, key, "is a name that the client loads by itself")
        if _key(name) in taken:
            raise _fault(path, key, "names a file that exists or that another key names, in some letter case")
        if key not in owners.values():
            raise _fault(path, key, "gets no section, since other keys have taken all that it matches")
        taken.add(_key(name))
        groups[name] = [section for section in sections if owners.get(section) == key]
    return groups


def _read(path: Path) -> dict[str, list[str]]:
    wanted = {}
    for key, value in formats.read_toml(path, dict[str, Any]).items():
        if key == "version" and isinstance(value, int):
            continue
        if isinstance(value, dict) and list(value) == ["md"]:  # TOML reads a bare `deploy.md` as a table
            key, value = f"{key}.md", value["md"]
        patterns = [value] if isinstance(value, str) else value
        if not (patterns and isinstance(patterns, list) and all(isinstance(item, str) for item in patterns)):
            raise _fault(path, key, 'must be a list of headings, such as ["Deploy", "Rollback *"]')
        wanted[key] = patterns
    if not wanted:
        raise RetainError(f'{path} names no successor. Add a line such as: deploy = ["Deploy", "Rollback *"]')
    return wanted


def _fault(path: Path, key: str, what: str) -> RetainError:
    return RetainError(f"{path}: the key `{key}` {what}. Correct it, and try again.")


def _plain(text: str) -> str:
    return " ".join(fold_case(re.sub(r"^\s*#+\s", "", text)).split())


def _is(heading: Heading, pattern: str) -> bool:
    return _plain(pattern) in (_plain(heading.title), _plain(heading.source))


def _fits(heading: Heading, pattern: str) -> bool:
    return fnmatchcase(_plain(heading.title), _plain(pattern).replace("[", "[[]"))


def _miss(pattern: str, outline: Outline, sections: list[Section]) -> str:
    deepest = max(section.heading.level for section in sections)
    for heading in outline.headings:
        if heading.level > deepest and not heading.is_nested and (_is(heading, pattern) or _fits(heading, pattern)):
            return f"is inside a section (--level {heading.level} cuts there)"
    close = get_close_matches(pattern, [section.heading.title for section in sections], n=1)
    return "matches no section" + (f' (did you mean "{close[0]}"?)' if close else "")
