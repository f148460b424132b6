"""Findings about the index."""

import re
from collections import defaultdict
from collections.abc import Iterator

from retain.agents.claude import loader
from retain.agents.claude.loader import Cap
from retain.config import Memory
from retain.memory.check import note_rules
from retain.memory.check.rules import Finding
from retain.memory.index import index_only_facts, pointers
from retain.memory.index.gauge import Gauge
from retain.memory.index.parsed import CATALOG, Index
from retain.memory.notes.store import INDEX
from retain.system import fs

_LIMIT = re.compile(
    r"(?:\b(?:under|below|max(?:imum)?|limit(?:ed)?|cap(?:ped)?|at most|within"
    r"|exceeds?|more than|first|after|past|up to)\b|[<≤])"
    r"[^\d.;]{0,20}(\d[\d,]*(?:\.\d+)?)\s*(k?)[\s-]*(lines?|i?b|bytes|char(?:acter)?s)\b",
    re.IGNORECASE,
)
_OF_THE_INDEX = re.compile(
    r"index|this|memory|entries|pointers|truncat|\bload|^\W*(?:note\W+)?(?:(?:must |please )?(?:stay|keep|keep it) "
    r"(?:under|below|within|to)|(?:hard |soft |size |line )?(?:max|limit|cap|budget))|^#",
    re.IGNORECASE,
)
_COUNT = re.compile(
    r"\b\d[\d,]*\s+(?:notes|entries|memories|files|items|pointers)\b|\btotal\b\W{0,3}\d|^#.*\(\d+\)", re.I
)


def unreadable(listing: Index) -> Iterator[Finding]:
    store = listing.store
    if INDEX in store.unread:
        yield Finding("index-unreadable", INDEX, f"{store.unread[INDEX]}. Mend that, or restore it from history.")
    elif fault := note_rules.saving_fault(store.index):
        yield Finding("index-unreadable", INDEX, fault)


def cap(listing: Index, gauge: Gauge, settings: Memory) -> Iterator[Finding]:
    loaded, store = gauge.loaded, listing.store
    if store.index_name != INDEX and not fs.exists(store.path / INDEX):
        yield Finding("index-unreadable", store.index_name, f"On this volume its name must be {INDEX}. Rename it.")
    if not loaded.is_whole:
        cut = f"Nothing after line {loaded.last_line} loads" if loaded.kept else "At over 4 MiB none of it loads"
        if loaded.kept and loaded.kept[0] != loaded.counted[0]:
            cut = f"Only the start of line {loaded.last_line} loads"
        first = f", from {gauge.not_loaded[0]} on" if gauge.not_loaded else ""
        yield Finding("index-over-cap", INDEX, f"{cut}{first}.")
    elif gauge.share * 100 >= settings.warn_percent:
        message = f"It is {gauge.share:.0%} full. From 80% the client tells the agent to merge or drop entries."
        yield Finding("index-near-cap", INDEX, message)
    counted = {line.number for line in loaded.counted}
    for pointer in gauge.unloaded:
        why = "" if pointer.line in counted else "in a comment or between two --- rules, which the client drops"
        for name in pointer.notes or ([pointer.target] if not why else []):
            yield Finding("pointer-not-loaded", name, why, pointer.line)
    if gauge.shares["size"] * 100 >= settings.warn_percent:
        for number, text in loaded.counted:
            if len(text) > settings.long_line:
                yield Finding("long-line", INDEX, f"{len(text):,} characters", number)
    yield from _stated_limits(listing, gauge.cap)


def _stated_limits(listing: Index, real: Cap) -> Iterator[Finding]:
    first_entry = min((pointer.line for pointer in listing.pointers if pointer.listed), default=15)
    for number, line in enumerate(listing.lines, 1):
        is_header = number < first_entry or (
            number not in listing.by_line and re.search(r"(?i)this (file|index)|MEMORY\.md", line)
        )
        sentences = re.split(r"(?<=[.!])\s", line) if is_header else []
        for match in (match for text in sentences if _OF_THE_INDEX.search(text) for match in _LIMIT.finditer(text)):
            value, in_lines = float(match[1].replace(",", "")) * (1000 if match[2] else 1), "line" in match[3].lower()
            # Smaller figures are about one entry, and the client calls 25,000 "24.4KB".
            if (20 <= value != real.lines) if in_lines else (value >= 2000 and abs(value / real.size - 1) > 0.03):
                limit = f"{real.lines:,} lines and {real.size:,} {loader.UNITS[real.unit]}"
                yield Finding("stated-limit", INDEX, f'It says "{match[0]}". The cap is {limit}.', number)


def names(listing: Index, gauge: Gauge) -> Iterator[Finding]:
    for name in listing.unreferenced:
        yield Finding("unreferenced-note", name)
    counted = {line.number for line in gauge.loaded.counted}
    orphans = set(listing.unreferenced)
    for pointer in listing.dangling:
        likely = listing.names.likely(pointer.target, orphans)
        if pointer.line in counted:
            guess = f"Did you mean {' or '.join(likely)}?" if 0 < len(likely) <= 3 else ""
            yield Finding("dangling-pointer", pointer.target, guess, pointer.line)
    lines = defaultdict(list)
    for number in sorted(counted.intersection(listing.by_line)):
        for note in {p.notes[0] for p in listing.listed(number) if p.notes and p.style != pointers.WILDCARD}:
            lines[note].append(number)
    for note, numbers in lines.items():
        if len(numbers) > 1:
            yield Finding("duplicate-pointer", note, f"also on line {', '.join(map(str, numbers[:-1]))}", numbers[-1])


def tiers(listing: Index, gauge: Gauge, settings: Memory) -> Iterator[Finding]:
    if CATALOG in listing.store.files:
        if gauge.share * 100 > settings.tier_percent:
            yield Finding(
                "tier-over-budget",
                INDEX,
                f"It has {gauge.share:.0%} of the cap, and may have {settings.tier_percent}%.",
            )
        yield from (Finding("not-in-catalog", name) for name in listing.store.notes if name not in listing.in_catalog)


def only_facts(listing: Index) -> Iterator[Finding]:
    for fact in index_only_facts.Facts(listing).only_in_index():
        notes = [note for pointer in listing.listed(fact.line) for note in pointer.notes]
        yield Finding("index-only-fact", notes[0] if notes else INDEX, fact.text, fact.line)


def style(listing: Index) -> Iterator[Finding]:
    for number, line in enumerate(listing.lines, 1):
        listed = [pointer for pointer in listing.listed(number) if pointer.notes]
        hook = index_only_facts.hook_of(line, listed)
        if listed and not index_only_facts.TRIGGER.search(hook):
            yield Finding("missing-trigger", listed[0].notes[0], "", number)
        if match := _COUNT.search(hook):
            yield Finding("index-count", INDEX, match[0], number)
