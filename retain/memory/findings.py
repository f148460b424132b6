"""The rules of `memory check`, and which of them hold for a store."""

import os
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from retain import config, formats, fs
from retain.claude import paths
from retain.config import Checks, Memory
from retain.errors import RetainError

ERROR, WARNING, ADVICE = "error", "warning", "advice"


class Rule(NamedTuple):
    severity: str
    what: str
    step: str
    default: bool = True


RULES = {
    "store-emptied": Rule(ERROR, "The store has lost most of its notes", ""),
    "store-broken": Rule(ERROR, "The store cannot be read", "Connect the drive, or mend the link or its permissions."),
    "index-unreadable": Rule(ERROR, "The client cannot load the index as it is saved", ""),
    "index-over-cap": Rule(ERROR, "The index is over the loader's cap", "`retain memory index --rebuild` fits it."),
    "pointer-not-loaded": Rule(ERROR, "Pointers that no session sees", ""),
    "pointer-lost": Rule(ERROR, "Pointers that left the index", "`retain memory index` brings their lines back."),
    "dangling-pointer": Rule(
        ERROR,
        "Pointers to nothing",
        "`retain memory index` repairs a half-name; `retain memory restore NOTE` brings a note back.",
    ),
    "index-near-cap": Rule(
        WARNING, "The index is near the cap", "`retain memory report` shows what could go elsewhere."
    ),
    "unreferenced-note": Rule(WARNING, "Notes that nothing points to", "`retain memory index` adds their pointers."),
    "tier-over-budget": Rule(WARNING, "The loaded tier is over its budget", "`retain memory index --tiered` fits it."),
    "not-in-catalog": Rule(WARNING, "Notes that the catalog lacks", "`retain memory index` adds them."),
    "duplicate-pointer": Rule(WARNING, "Notes that are listed twice", ""),
    "index-only-fact": Rule(
        WARNING, "Text that only the index holds", "`retain memory index --lift` writes it into notes."
    ),
    "stated-limit": Rule(
        WARNING, "The index states a limit that is not the real one", "An agent obeys it. Correct or remove it."
    ),
    "review-overdue": Rule(WARNING, "Notes that are due for review", ""),
    "review-date-unclear": Rule(WARNING, "Review dates that cannot be read", "Write them as YYYY-MM-DD."),
    "missing-description": Rule(WARNING, "Notes with no description", ""),
    "dead-link": Rule(WARNING, "Links between notes that lead nowhere", ""),
    "sync-conflict": Rule(WARNING, "Copies left by a sync conflict", "Merge each into its note, then remove it."),
    "file-unreadable": Rule(WARNING, "Files that cannot be read as they are", ""),
    "history-unreadable": Rule(WARNING, "The history cannot be read, so no loss can be seen", ""),
    "store-stranded": Rule(
        WARNING, "The store's project folder is gone", "If it has moved, copy the notes to its new store."
    ),
    "long-line": Rule(ADVICE, "Long lines, where trimming frees the most", ""),
    "required-field": Rule(WARNING, "Notes that lack a required field", "", False),
    "missing-why": Rule(WARNING, "Notes with no `Why:` or `How to apply:`", "", False),
    "missing-trigger": Rule(WARNING, "Lines that do not say when to open the note", "", False),
    "index-count": Rule(WARNING, "Counts and totals, which go stale", "", False),
    "open-todo": Rule(WARNING, "Open to-dos", "", False),
    "hidden-comment": Rule(WARNING, "Text hidden in HTML comments", "", False),
    "huge-line": Rule(WARNING, "Huge lines", "", False),
}


class Finding(NamedTuple):
    rule: str
    subject: str
    message: str = ""
    line: int | None = None

    @property
    def severity(self) -> str:
        return RULES[self.rule].severity


class Selection:
    """The configuration's rules, then the store's own, then the command line's."""

    def __init__(self, settings: Memory, store: Path, given: Checks | None = None) -> None:
        for layer in (settings, *settings.stores.values()):
            if fault := misspelled(layer):
                raise RetainError(f"{config.path()}: under `memory`, {fault}. Correct it, and try again.")
        layers = [settings, *(own for key, own in settings.stores.items() if _names(key, store)), given or Checks()]
        self.rules = {name for name, rule in RULES.items() if rule.default}
        for layer in layers:
            self.rules = (self.rules | _spelled(layer.enable)) - _spelled(layer.disable)
        self._silenced = [entry if ":" in entry else f"{entry}:*" for layer in layers for entry in layer.silence]

    def keeps(self, finding: Finding) -> bool:
        key = f"{finding.rule}:{finding.subject}".lower()
        return finding.rule in self.rules and not any(fnmatchcase(key, entry.lower()) for entry in self._silenced)


def misspelled(checks: Checks) -> str | None:
    named = _spelled((*checks.enable, *checks.disable, *(entry.partition(":")[0] for entry in checks.silence)))
    unknown = sorted(named - set(RULES))
    return f"there is no rule `{unknown[0]}`{formats.suggestion(unknown[0], list(RULES))}" if unknown else None


def _spelled(names: tuple[str, ...]) -> set[str]:
    spelled = {name.strip().lower().replace("_", "-") for name in names}
    return spelled - {"all"} | set(RULES) if "all" in spelled else spelled


def _names(key: str, store: Path) -> bool:
    """A key is the store's path, its project's path, or its project folder's name."""
    path = fs.real(key) if os.path.isabs(os.path.expanduser(key)) else None
    return store.parent.name in (key, path and paths.slug(path)) or path == fs.real(store)
