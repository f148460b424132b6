"""What kind of knowledge a note holds: by its own fields where they say, else by a guess."""

import re
from typing import NamedTuple

from retain.memory.notes.store import Note

RULE, PROCEDURE, CODE, OTHER, FINISHED = "rule", "procedure", "code-fact", "other", "finished-work"
HEADINGS = {
    RULE: "Rules and preferences",
    OTHER: "Open work and other notes",
    PROCEDURE: "Procedures",
    CODE: "Facts about the code",
    FINISHED: "Finished work",
}
_STATED = {
    RULE: "rule rules preference preferences feedback user convention",
    PROCEDURE: "procedure procedures runbook howto how-to playbook workflow recipe checklist",
    CODE: "code code-fact codebase architecture",
    FINISHED: "finished finished-work",
}
_KINDS = {word: kind for kind, stated in _STATED.items() for word in stated.split()}
_DONE = r"done|finished|completed?|closed|merged|shipped|resolved|fixed|released|superseded|obsolete"
_TICKET = re.compile(r"\b(?!UTF|SHA|ISO|RFC)[A-Z]{2,10}-\d+\b|#\d{2,}|(?i:\b(?:ticket|issue|pr|bug)[-_ ]?\d+)")
_STEPS = re.compile(r"^\s*\d+[.)]\s", re.MULTILINE)
_CODE = re.compile(
    r"\b[\w/-]+\.(?:py|[jt]sx?|go|rs|java|kt|rb|php|cs|cpp|[ch]|swift|sql|ya?ml|toml)\b|\b\w+\(\)|\bsrc/"
)


class Kind(NamedTuple):
    name: str
    is_guess: bool


def of(note: Note) -> Kind:
    stated = next(
        filter(None, (_KINDS.get(note.fields.get(key, "").lower()) for key in ("kind", "category", "type"))), None
    )
    status = note.fields.get("status", "").lower()
    if stated != RULE and re.match(rf"(?:{_DONE})\b", status):
        return Kind(FINISHED, False)
    if stated:
        return Kind(stated, False)
    label, body = f"{note.stem.replace('_', ' ')} {note.description}", note.body[:4000]
    if re.match(r"(?:feedback|user)[-_]", note.stem):
        return Kind(RULE, True)
    if not status and _TICKET.search(label) and re.search(rf"(?i)(?<!not )\b(?:{_DONE})\b", f"{label} {body}"):
        return Kind(FINISHED, True)
    if len(_STEPS.findall(body)) >= 3 or re.search(r"(?i)\b(?:how[- ]to|runbook|procedure|steps to)\b", label):
        return Kind(PROCEDURE, True)
    if re.match(r"(?i)(?:always|never|do not|don't|prefers?)\b", note.description):
        return Kind(RULE, True)
    return Kind(CODE if len(_CODE.findall(f"{label} {body}")) >= 2 else OTHER, True)
