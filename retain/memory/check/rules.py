"""The rules of `memory check`, and which of them hold for a store."""

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from retain.agents.claude import loader
from retain.base import config, formats, fs
from retain.base.config import Checks, Memory
from retain.base.errors import RetainError
from retain.base.printable import printable

ERROR = "error"
WARNING = "warning"
ADVICE = "advice"


class CheckRule(NamedTuple):
    severity: str
    what: str  # The title above its findings.
    step: str = ""  # What the user can do by hand, where no command has been found to work.
    default: bool = True  # Whether it holds without being turned on.


LOSSES = ("store-emptied", "note-vanished", "note-gutted")

# Findings are shown in this order.
RULES = {
    "store-emptied": CheckRule(ERROR, "The store has lost most of its notes"),
    "store-broken": CheckRule(ERROR, "The store cannot be read"),
    "memory-off": CheckRule(
        ERROR,
        "Memory is switched off, so no note loads",
        "Take that setting out. If it is meant, add `memory-off` to `disable` under `[memory]` in config.toml.",
    ),
    "index-unreadable": CheckRule(ERROR, "The client cannot load the index as it is saved"),
    "merge-conflict": CheckRule(
        ERROR,
        "The index has the markers of a merge conflict",
        "Keep the lines that you want, and take the markers out.",
    ),
    "index-over-cap": CheckRule(
        ERROR, "The index is too long to load whole", "`retain memory index --fit` says what is in the way."
    ),
    "pointer-not-loaded": CheckRule(ERROR, "Pointers that no session sees"),
    "pointer-lost": CheckRule(ERROR, "Pointers that left the index"),
    "dangling-pointer": CheckRule(ERROR, "Pointers to nothing", "Correct each name, or take the link out."),
    "note-vanished": CheckRule(WARNING, "Notes that have vanished"),
    "note-gutted": CheckRule(WARNING, "Notes that have lost most of their text"),
    "project-moved": CheckRule(WARNING, "This project seems to have moved without its notes"),
    "store-never-loaded": CheckRule(WARNING, "No session loads this store", "Copy its notes to that store."),
    "index-near-cap": CheckRule(WARNING, "The index is near the cap"),
    "unreferenced-note": CheckRule(WARNING, "Notes that nothing points to"),
    "tier-over-budget": CheckRule(WARNING, "The loaded tier is over its budget"),
    "not-in-catalog": CheckRule(WARNING, "Notes that the catalog lacks"),
    "duplicate-pointer": CheckRule(WARNING, "Notes that are listed twice", "Keep one line for each."),
    "index-only-fact": CheckRule(WARNING, "Text that only the index holds"),
    "stated-limit": CheckRule(
        WARNING, "The index states a limit that is not the real one", "An agent obeys it. Correct or remove it."
    ),
    "review-overdue": CheckRule(WARNING, "Notes that are due for review"),
    "review-date-unclear": CheckRule(WARNING, "Review dates that cannot be read", "Write them as YYYY-MM-DD."),
    "missing-description": CheckRule(
        WARNING, "Notes with no description", "Add a `description:` to each one's front matter."
    ),
    "dead-link": CheckRule(WARNING, "Links between notes that lead nowhere", "Correct each link, or take it out."),
    "sync-conflict": CheckRule(WARNING, "Copies left by a sync conflict", "Merge each into its note, then remove it."),
    "file-unreadable": CheckRule(WARNING, "Files that cannot be read as they are"),
    "history-unreadable": CheckRule(WARNING, "The history cannot be read, so no loss can be seen"),
    "store-stranded": CheckRule(
        WARNING, "The store's project folder is gone", "If it has moved, run `retain move OLD NEW`."
    ),
    "long-line": CheckRule(ADVICE, "Long lines, where trimming frees the most"),
    "required-field": CheckRule(WARNING, "Notes that lack a required field", default=False),
    "missing-why": CheckRule(WARNING, "Notes with no `Why:` or `How to apply:`", default=False),
    "missing-trigger": CheckRule(WARNING, "Lines that do not say when to open the note", default=False),
    "index-count": CheckRule(WARNING, "Counts and totals, which go stale", default=False),
    "open-todo": CheckRule(WARNING, "Open to-dos", default=False),
    "hidden-comment": CheckRule(WARNING, "Text hidden in HTML comments", default=False),
    "huge-line": CheckRule(WARNING, "Huge lines", default=False),
}


class Finding(NamedTuple):
    rule: str
    subject: str  # A note, a pointer's target, the index or the store.
    message: str = ""
    line: int | None = None
    fix: tuple[str, ...] | None = None  # The words of a command that mends it on a preview.

    @property
    def severity(self) -> str:
        return RULES[self.rule].severity


class RuleSelection:
    """The rules that hold for a store: the configuration's, amended by the store's own, then by the command line's."""

    def __init__(self, settings: Memory, store: Path, given: Checks | None = None) -> None:
        for checks in (settings, *settings.stores.values()):
            if fault := misspelled(checks):
                raise RetainError(f"{config.path()}: under `memory`, {fault}. Correct it, and try again.")
        stores_own = [checks for key, checks in settings.stores.items() if _is_key_of(store, key)]
        self.rules = {name for name, rule in RULES.items() if rule.default}
        self._silenced: list[str] = []  # Patterns such as "unreferenced-note:scratch-*".
        for checks in (settings, *stores_own, given or Checks()):
            self.rules |= _rule_names(checks.enable)
            self.rules -= _rule_names(checks.disable)
            for entry in checks.silence:
                self._silenced.append(entry.lower() if ":" in entry else f"{entry.lower()}:*")

    @property
    def has_an_opt_in_rule(self) -> bool:
        return any(not RULES[name].default for name in self.rules)

    def keeps(self, finding: Finding) -> bool:
        if finding.rule not in self.rules:
            return False
        return not any(fnmatchcase(f"{finding.rule}:{finding.subject}".lower(), entry) for entry in self._silenced)


def misspelled(checks: Checks) -> str | None:
    """The words for the first name that is no rule's, if there is one."""
    silenced = [entry.split(":")[0] for entry in checks.silence]
    unknown = _rule_names([*checks.enable, *checks.disable, *silenced]) - RULES.keys()
    if not unknown:
        return None
    first = min(unknown)
    return f"there is no rule `{printable(first)}`{formats.suggestion(first, list(RULES))}"


def _rule_names(written: Iterable[str]) -> set[str]:
    """As the rules spell them: "Open_Todo" is `open-todo`, and "all" is every rule."""
    names = {name.strip().lower().replace("_", "-") for name in written}
    if "all" in names:
        names.remove("all")
        names.update(RULES)
    return names


def _is_key_of(store: Path, key: str) -> bool:
    """A key under `memory.stores` is the store's path, its project's path, or its project folder's name."""
    if not os.path.isabs(os.path.expanduser(key)):
        return key == store.parent.name
    return fs.real(key) == fs.real(store) or loader.is_store_of(store, fs.real(key))
