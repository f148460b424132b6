"""The rules of `memory check`, and which of them hold for a store."""

import os
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from retain import config
from retain.agents.claude import loader
from retain.config import Checks, Memory
from retain.errors import RetainError
from retain.system import formats, fs

ERROR, WARNING, ADVICE = "error", "warning", "advice"


class CheckRule(NamedTuple):
    severity: str
    what: str
    step: str
    default: bool = True


RULES = {
    "store-emptied": CheckRule(ERROR, "The store has lost most of its notes", ""),
    "store-broken": CheckRule(
        ERROR, "The store cannot be read", "Connect the drive, or mend the link or its permissions."
    ),
    "index-unreadable": CheckRule(ERROR, "The client cannot load the index as it is saved", ""),
    "index-over-cap": CheckRule(
        ERROR, "The index is over the loader's cap", "`retain memory index --rebuild` fits it."
    ),
    "pointer-not-loaded": CheckRule(ERROR, "Pointers that no session sees", ""),
    "pointer-lost": CheckRule(ERROR, "Pointers that left the index", "`retain memory index` brings their lines back."),
    "dangling-pointer": CheckRule(
        ERROR,
        "Pointers to nothing",
        "`retain memory index` repairs a half-name; `retain memory restore NOTE` brings a note back.",
    ),
    "index-near-cap": CheckRule(
        WARNING, "The index is near the cap", "`retain memory report` shows what could go elsewhere."
    ),
    "unreferenced-note": CheckRule(
        WARNING, "Notes that nothing points to", "`retain memory index` adds their pointers."
    ),
    "tier-over-budget": CheckRule(
        WARNING, "The loaded tier is over its budget", "`retain memory index --tiered` fits it."
    ),
    "not-in-catalog": CheckRule(WARNING, "Notes that the catalog lacks", "`retain memory index` adds them."),
    "duplicate-pointer": CheckRule(WARNING, "Notes that are listed twice", ""),
    "index-only-fact": CheckRule(
        WARNING, "Text that only the index holds", "`retain memory index --lift` writes it into notes."
    ),
    "stated-limit": CheckRule(
        WARNING, "The index states a limit that is not the real one", "An agent obeys it. Correct or remove it."
    ),
    "review-overdue": CheckRule(WARNING, "Notes that are due for review", ""),
    "review-date-unclear": CheckRule(WARNING, "Review dates that cannot be read", "Write them as YYYY-MM-DD."),
    "missing-description": CheckRule(WARNING, "Notes with no description", ""),
    "dead-link": CheckRule(WARNING, "Links between notes that lead nowhere", ""),
    "sync-conflict": CheckRule(WARNING, "Copies left by a sync conflict", "Merge each into its note, then remove it."),
    "file-unreadable": CheckRule(WARNING, "Files that cannot be read as they are", ""),
    "history-unreadable": CheckRule(WARNING, "The history cannot be read, so no loss can be seen", ""),
    "store-stranded": CheckRule(
        WARNING, "The store's project folder is gone", "If it has moved, copy the notes to its new store."
    ),
    "long-line": CheckRule(ADVICE, "Long lines, where trimming frees the most", ""),
    "required-field": CheckRule(WARNING, "Notes that lack a required field", "", False),
    "missing-why": CheckRule(WARNING, "Notes with no `Why:` or `How to apply:`", "", False),
    "missing-trigger": CheckRule(WARNING, "Lines that do not say when to open the note", "", False),
    "index-count": CheckRule(WARNING, "Counts and totals, which go stale", "", False),
    "open-todo": CheckRule(WARNING, "Open to-dos", "", False),
    "hidden-comment": CheckRule(WARNING, "Text hidden in HTML comments", "", False),
    "huge-line": CheckRule(WARNING, "Huge lines", "", False),
}


class Finding(NamedTuple):
    rule: str
    subject: str
    message: str = ""
    line: int | None = None

    @property
    def severity(self) -> str:
        return RULES[self.rule].severity


class RuleSelection:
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
    if not os.path.isabs(os.path.expanduser(key)):
        return key == store.parent.name
    return fs.real(key) == fs.real(store) or loader.is_store_of(store, fs.real(key))
