"""Blocks that tools write into instruction files, between a pair of markers."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from retain.agents.claude.context.sources import LoadedFiles
from retain.text.markdown import fences

_OTHER_AGENTS = (
    "AGENTS.md",
    "AGENT.md",
    "GEMINI.md",
    "QWEN.md",
    "WARP.md",
    "CONVENTIONS.md",
    ".cursorrules",
    ".cursor/rules",
    ".windsurfrules",
    ".windsurf/rules",
    ".clinerules",
    ".roo/rules",
    ".rules",
    ".github/copilot-instructions.md",
    ".github/instructions",
    ".junie/guidelines.md",
    ".codex/AGENTS.md",
    ".gemini/GEMINI.md",
)
_LONGEST_MARKER = 300
_COMMENT = re.compile(r"<!--(.*?)(?:-->|$)|\[//\]: # \((.*)\)")
# A heading such as "# Start here" is no marker, so these need capitals or arrows.
_LINE_COMMENT = re.compile(r"(?:#+|//) *((?:[-=*]+ *)?(?:BEGIN|START|END|>>>|<<<).*|.*[ :](?:BEGIN|START|END)\W*)")
# People write tags of their own in prompts, so only those of known tools count.
_TAG = re.compile(r"<(/?(?:claude-mem-context|laravel-boost-guidelines))>")
_WORD = re.compile(r"[^\W_]+")
_OPENS, _CLOSES = {"begin", "start"}, {"end", "stop"}
_NO_INSTRUCTIONS = {"toc", "doctoc", "prettier", "markdownlint"}


class Block(NamedTuple):
    name: str
    first: int
    last: int
    body: str


def blocks(text: str) -> list[Block]:
    lines = text.removeprefix("\ufeff").split("\n")
    found: list[Block] = []
    opened: dict[tuple[str, ...], int] = {}
    for index, closes, words in _markers(lines):
        if not closes:
            # The closing marker may leave out what follows the name, such as a version or "do not edit".
            opened |= {words[:count]: index for count in range(1, len(words) + 1)}
        elif (start := opened.get(words) if words else max(opened.values(), default=None)) is not None:
            name = words or max((key for key, line in opened.items() if line == start), key=len)
            opened = {key: line for key, line in opened.items() if line < start}
            body = "\n".join(lines[start + 1 : index]).strip()
            if body and not _NO_INSTRUCTIONS.intersection(name):
                found = [block for block in found if block.first <= start]
                found.append(Block(" ".join(name), start + 1, index + 1, body))
    return found


def _markers(lines: list[str]) -> Iterator[tuple[int, bool, tuple[str, ...]]]:
    """The index of each line that may be a marker, whether it closes, and the words of its name."""
    prose = fences.prose_lines("\n".join(lines))
    labels = {number - 1: label for number, line in prose if (label := _label(line.strip()))}
    names = {index: tuple(_WORD.findall(label.lower())) for index, label in labels.items()}
    slashed = {names[index][:1] for index, label in labels.items() if label.startswith("/")}
    for index, label in labels.items():
        words = names[index]
        name = tuple(word for word in words if word not in _OPENS | _CLOSES)
        keyword = next((word for word in (*words[:1], *words[::-1]) if word in _OPENS | _CLOSES), None)
        if label.startswith(("/", "<<<")) or keyword in _CLOSES:
            yield index, True, name[1:] if name[:1] == ("of",) else name
        elif label.startswith(">>>") or keyword or words[:1] in slashed:
            yield index, False, name[1:] if name[:1] == ("of",) else name


def _label(line: str) -> str:
    if len(line) > _LONGEST_MARKER:
        return ""
    match = _COMMENT.match(line) or _TAG.fullmatch(line) or _LINE_COMMENT.fullmatch(line)
    return "".join(filter(None, match.groups())).strip() if match else ""


def other_agents_files(folder: Path) -> dict[Path, str]:
    """The text of each instruction file that other agents read in this folder."""
    reader = LoadedFiles()
    files = [file for name in _OTHER_AGENTS for file in (folder / name, *reader.walk(folder / name))]
    return {file: data.decode(errors="replace") for file in files if (data := reader.read(file))}
