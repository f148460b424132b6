"""Splitting a note so that its store's check has nothing new to say."""

import re
from collections.abc import Mapping
from pathlib import Path

from retain.config import Memory
from retain.errors import RetainError
from retain.memory.check import run
from retain.memory.check.rules import Finding, RuleSelection
from retain.memory.index.parsed import Index
from retain.memory.notes.store import Edits, Store, is_note
from retain.memory.split.compose import Composer, Layout, relative
from retain.system import fs, units


def name_in(store: Path, file: Path) -> str:
    return relative(file, fs.real(store))


def edits_in(store: Path, files: Mapping[Path, bytes | None]) -> Edits:
    return {name_in(store, file): data for file, data in files.items()}


def layout(composer: Composer, store: Store, file: Path, settings: Memory) -> Layout:
    name = name_in(store.path, file)
    if name not in store.notes:
        raise RetainError(f"{file} is in a store, but is not one of its notes. Name a note that is in use.")
    selection, own = RuleSelection(settings, store.path), store.notes[name].fields
    required = settings.required_fields if "required-field" in selection.rules else ()
    keys = (key.lower().replace("-", "_") for key in ("type", *required))
    # One entry stays one entry: without `index: never`, a rebuild would list each successor.
    fields = {key: own[key] for key in keys if own.get(key) and key not in ("name", "description")} | {"index": "never"}
    result = composer.layout(fields=fields)
    edits = edits_in(store.path, result.files)
    if not all(is_note(edited) and not edited.startswith("../") for edited in edits):
        raise RetainError(f"The successors of a note must be notes of {store.path}. Choose another name or folder.")
    found = new_findings(store, edits, name, settings)
    if lines := [finding.message for finding in found if finding.rule == "index-only-fact"]:
        # What an index line says must be in the note that it points to.
        said = (re.sub(r"\]\([^()]*\)|[\[\]]", "", line).lstrip("-*+| ") for line in lines)
        result = composer.layout([f"As the index has it: {line}" for line in said], fields)
        found = new_findings(store, edits_in(store.path, result.files), name, settings)
    if found:
        raise RetainError(
            f"The split would give `retain memory check` new findings, so nothing was written: {described(found)}. "
            "Group the sections otherwise, or silence those findings in the configuration."
        )
    return result


def new_findings(store: Store, edits: Edits, name: str, settings: Memory) -> list[Finding]:
    """A finding that moves between the note `name` and a successor, with its text, is not new."""
    selection, today = RuleSelection(settings, store.path), units.now().astimezone().date()
    before, after = (
        run.run_checks(Index(state), settings, selection, today, []).findings for state in (store, store.edited(edits))
    )

    def essence(finding: Finding) -> tuple[str, str, str]:
        is_moved = finding.subject in edits and finding.rule != "dangling-pointer"
        detail = "" if finding.rule == "missing-why" else finding.message
        return finding.rule, name if is_moved else finding.subject, detail

    known = set(map(essence, before))
    return [finding for finding in after if essence(finding) not in known]


def described(findings: list[Finding]) -> str:
    return units.some([f"{finding.rule} ({finding.subject})" for finding in findings])
