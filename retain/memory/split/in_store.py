"""Splitting a note so that its store's check has nothing new to say."""

from collections.abc import Mapping
from pathlib import Path

from retain.base import fs, units
from retain.base.config import Memory
from retain.base.errors import RetainError
from retain.base.markdown import front_matter, plain_text
from retain.memory.check import findings as checking
from retain.memory.check import note_rules
from retain.memory.check.rules import Finding, RuleSelection
from retain.memory.index.parsed import Index
from retain.memory.notes.store import Edits, Note, Store, is_note
from retain.memory.split.compose import Composer, SplitLayout, relative


def name_in(store: Path, file: Path) -> str:
    return relative(file, fs.real(store))


def edits_in(store: Path, files: Mapping[Path, bytes | None]) -> Edits:
    return {name_in(store, file): data for file, data in files.items()}


def layout(composer: Composer, store: Store, file: Path, settings: Memory) -> SplitLayout:
    """The note's router and successors. Raises RetainError if they would give the store a new finding."""
    name = name_in(store.path, file)
    if name not in store.notes:
        raise RetainError(f"{file} is in a store, but is not one of its notes. Name a note that is in use.")
    fields = _successors_fields(store, store.notes[name], settings)
    result = composer.layout(fields=fields)
    edits = edits_in(store.path, result.files)
    if not all(is_note(edited) and not edited.startswith("../") for edited in edits):
        raise RetainError(f"The successors of a note must be notes of {store.path}. Choose another name or folder.")

    findings = new_findings(store, edits, name, settings)
    # What an index line says must be in the note that it points to. If the fact has moved, the router repeats the line.
    index_lines = [finding.message for finding in findings if finding.rule == "index-only-fact"]
    if index_lines:
        result = composer.layout([_as_remark(line) for line in index_lines], fields)
        findings = new_findings(store, edits_in(store.path, result.files), name, settings)
    if findings:
        # A note that the client cannot read gets no other finding, so all that its successors get would seem new.
        if fault := note_rules.saving_fault(store.files[name]):
            raise RetainError(f"Cannot split {file}. {fault}")
        raise RetainError(
            f"The split would give `retain memory check` new findings, so nothing was written: {described(findings)}. "
            "Group the sections otherwise, or silence those findings in the configuration."
        )
    return result


def _successors_fields(store: Store, note: Note, settings: Memory) -> dict[str, str]:
    """A successor inherits the note's type, and each field that the configuration requires."""
    inherited = ["type"]
    if "required-field" in RuleSelection(settings, store.path).rules:
        inherited += settings.required_fields
    fields = {}
    for key in map(front_matter.field_name, inherited):
        successor_has_its_own = key in ("name", "description")
        if note.fields.get(key) and not successor_has_its_own:
            fields[key] = note.fields[key]
    # One entry stays one entry: without this, a rebuild of the index would list each successor.
    fields["index"] = "never"
    return fields


def _as_remark(index_line: str) -> str:
    without_bullet = plain_text.without_links(index_line).lstrip("-*+| ")
    return f"As the index has it: {without_bullet}"


def new_findings(store: Store, edits: Edits, name: str, settings: Memory) -> list[Finding]:
    """The findings that these edits would add to the store. `name` is the note that they split or put together."""
    known = {_identity(finding, edits, name) for finding in _findings(store, settings)}
    afterwards = _findings(store.edited(edits), settings)
    return [finding for finding in afterwards if _identity(finding, edits, name) not in known]


def _findings(store: Store, settings: Memory) -> list[Finding]:
    selection = RuleSelection(settings, store.path)
    today = units.now().astimezone().date()
    return checking.run_checks(Index(store), settings, selection, today, known=[]).findings


def _identity(finding: Finding, edits: Edits, name: str) -> tuple[str, str, str]:
    """A finding that moves between the note and a successor along with its text, as a dead link does, is the same."""
    # The subject of a dangling pointer is a file that is missing, so it has no text that could move.
    moves_with_the_text = finding.subject in edits and finding.rule != "dangling-pointer"
    subject = name if moves_with_the_text else finding.subject
    # This rule's message lists the parts that are lacking, and a successor may lack others than the note did.
    message = "" if finding.rule == "missing-why" else finding.message
    return finding.rule, subject, message


def described(findings: list[Finding]) -> str:
    return units.some([f"{finding.rule} ({finding.subject})" for finding in findings])
