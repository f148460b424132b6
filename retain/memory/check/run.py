"""All findings for one store."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from retain.agents.claude.loader import Cap
from retain.config import Memory
from retain.memory.check import index_rules, note_rules
from retain.memory.check.rules import ERROR, RULES, WARNING, Finding, RuleSelection
from retain.memory.index import gauge
from retain.memory.index.gauge import Gauge
from retain.memory.index.parsed import Index


@dataclass(frozen=True)
class Report:
    index: Index
    gauge: Gauge
    findings: list[Finding]  # the gravest first

    @property
    def listing(self) -> Index:
        return self.index

    @property
    def distinct(self) -> list[Finding]:
        """For people: a lost pointer is not told again as an unreferenced note."""
        lost = {finding.subject for finding in self.findings if finding.rule == "pointer-lost"}
        return [f for f in self.findings if f.rule != "unreferenced-note" or f.subject not in lost]

    def fails(self, strict: bool) -> bool:
        return any(f.severity == ERROR or (strict and f.severity == WARNING) for f in self.findings)


def run_checks(
    listing: Index,
    settings: Memory,
    selection: RuleSelection,
    today: date,
    known: list[Finding],
    only_notes: Collection[str] | None = None,
) -> Report:
    """`known` has the findings that come from outside the store's files.

    With `only_notes`, the rules about a note's own text look at just those notes.
    """
    full = gauge.measure(listing, Cap.of(settings))
    found = [*known, *(unreadable := list(index_rules.unreadable(listing)))]
    if not unreadable:  # or each note would be an orphan too
        found += [*index_rules.cap(listing, full, settings), *index_rules.names(listing, full)]
        found += index_rules.tiers(listing, full, settings)
        found += index_rules.only_facts(listing) if "index-only-fact" in selection.rules else []
    if selection.rules & {"review-overdue", "missing-description", "dead-link", "sync-conflict", "file-unreadable"}:
        found += note_rules.rot(listing, today, only_notes)
    if any(not RULES[rule].default for rule in selection.rules):
        found += [*index_rules.style(listing), *note_rules.style(listing, settings.required_fields)]
    order = list(RULES)
    kept = sorted(filter(selection.keeps, dict.fromkeys(found)), key=lambda finding: order.index(finding.rule))
    return Report(listing, full, kept)
