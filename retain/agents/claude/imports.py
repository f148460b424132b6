"""The `@path` imports of an instruction file, as measured on version 2.1.358."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from retain.agents.claude import paths, settings
from retain.base import fs
from retain.base.markdown import parser

MOST_HOPS = 4  # CLAUDE.md may import a file that imports another, and so on, this many times.
# "@docs/style.md", "@~/notes.md" or "@my\ notes.md", but not "bo@example.org".
_MENTION = re.compile(r"(?<!\S)@((?=[A-Za-z0-9._/-]|~/)(?:\\ |[^\s\\\0])+)")
# The suffixes of the files that can be imported. The first choice is no suffix, as in "Makefile".
_TEXT_SUFFIX = re.compile(
    r"|\.(md|te?xt|json|ya?ml|toml|xml|csv|html|s?css|[jt]sx?|mjs|py|rb|go|rs|java|kt|c|h|cpp|cs|swift|sh|bash|ps1|bat"
    r"|env|ini|cfg|conf|sql|graphql|proto|vue|svelte|php|lua|r|rst|adoc|org|tex|lock|log|diff|patch)",
    re.IGNORECASE,
)


def named(text: str) -> list[str]:
    """Each path as it is written, less a `#fragment` and the punctuation after it."""
    names = []
    for prose in _prose(text):
        for mention in _MENTION.findall(prose):
            path, _, _fragment = mention.partition("#")
            if name := path.replace("\\ ", " ").rstrip(".,;:!?)]"):
                names.append(name)
    return list(dict.fromkeys(names))


def _prose(text: str) -> Iterator[str]:
    """Runs of text outside code, tables and HTML."""
    if "@" not in text:
        return
    for block in parser.blocks(text, _may_have_an_import, tables=True):
        for span in parser.spans(block.content):
            if span.type == "text":
                yield span.content


def _may_have_an_import(block: parser.Block) -> bool:
    return "@" in block.content and block.tag not in ("th", "td", parser.HTML)


def target(name: str, importer: Path) -> Path:
    """A relative name starts from where the importing file really is, if that is a link."""
    return fs.absolute(name if name.startswith("~/") else fs.real(importer).parent / name)


def is_text(path: Path) -> bool:
    return bool(_TEXT_SUFFIX.fullmatch(path.suffix))


def outside_allowed(claude_dir: Path, cwd: Path) -> bool:
    """Whether the user has answered yes to the client's question about imports from outside the folder."""
    # The client keeps its state beside its default folder, but inside any other.
    is_default = not os.environ.get("CLAUDE_CONFIG_DIR") and claude_dir == fs.real("~/.claude")
    state_folder = fs.real("~") if is_default else claude_dir
    try:
        state = json.loads(fs.read_bytes(state_folder / ".claude.json", settings.LIMIT))
        project = state["projects"][paths.main_root(cwd).as_posix()]
        return project["hasClaudeMdExternalIncludesApproved"] is True
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return False
