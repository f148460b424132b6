"""A session as text. What the transcript says is indented, so that it cannot pass for a line of ours."""

from collections.abc import Iterator
from typing import TextIO

from retain.agents.messages import USER
from retain.base import units
from retain.base.printable import printable_lines
from retain.cli.ui.page import BOLD, CYAN, DIM, GREEN, RED, Page
from retain.search.conversation import Step
from retain.search.export import document
from retain.search.export.document import Document

_MOST_LISTED = 5  # commands, and files, without --all
_INDENT = "  "
_LONGEST_WRAPPED = 20_000  # characters of one line
_DIFF_COLOURS = {"+": GREEN, "-": RED}


def pieces(shown: Document, stream: TextIO | None = None) -> Iterator[str]:
    """Fitted to the stream that they are for, which is standard output by default."""
    page = Page(stream)
    _opening(page, shown)
    log, after_speech = None, True
    for step in shown.steps():
        if step.log and step.log != log:
            page.raw("")
            page.raw(f"{step.log_heading} {step.log}", BOLD)
        is_apart = document.is_speech(step) or shown.is_unfolded(step)
        if is_apart or after_speech:
            page.raw("")
        (_speech if document.is_speech(step) else _call)(page, shown, step)
        log, after_speech = step.log, is_apart
        yield page.take()
    _ending(page, shown)
    yield page.take()


def _opening(page: Page, shown: Document) -> None:
    page.say(shown.title, BOLD)
    page.facts(shown.facts)
    for heading, items in (("Commands run", shown.summary.commands), ("Files changed", shown.summary.files)):
        if not items or shown.part is not None:
            continue
        page.heading(f"{heading}: {len(items):,}")
        listed = list(items)[: None if shown.unfold_all else _MOST_LISTED]
        for item in map(document.on_one_line, listed):
            page.cut(_INDENT + item) if items is shown.summary.commands else page.cut(_INDENT, end=item)
        if len(listed) < len(items):
            page.raw(f"{_INDENT}and {len(items) - len(listed):,} more", DIM)


def _speech(page: Page, shown: Document, step: Step) -> None:
    time = f"  {units.when(step.message.at)}" if step.message.at else ""
    page.raw(f"#{step.n} {document.speaker(step)}{time}", f"{BOLD};{CYAN}" if step.message.kind == USER else BOLD)
    for line in printable_lines(shown.text_of(step.message)):
        page.raw(_INDENT + line) if len(line) > _LONGEST_WRAPPED else page.say(line, indent=_INDENT)


def _call(page: Page, shown: Document, step: Step) -> None:
    tool, subject = document.in_one_line(step)
    outcome = f" ({document.outcome(step)})" if document.outcome(step) else ""
    label, call = f"#{step.n} {tool}{outcome}", step.message.call
    if not shown.is_unfolded(step):
        page.cut(f"{label}  ", DIM, end=subject) if call and call.is_file else page.cut(f"{label}  {subject}", DIM)
        return
    page.raw(label, BOLD)
    if call:
        _as_it_is(page, shown.input_of(step))
        for line in (line for change in call.changes for line in shown.diff(change)):
            page.raw(_INDENT + line, _DIFF_COLOURS.get(line[:1], ""))
    if step.output:
        page.raw(f"#{step.output.n} Output", BOLD)
    if output := step.output if call else step:
        _as_it_is(page, shown.text_of(output.message))


def _as_it_is(page: Page, text: str) -> None:
    if not text:
        return
    for line in printable_lines(text):
        page.raw(_INDENT + line)


def _ending(page: Page, shown: Document) -> None:
    page.raw("")
    if shown.part is not None:
        page.say(f"This is the part around message {shown.at}. Without --at, all of the session is shown.")
    elif not shown.summary.messages:
        page.say("This session has no message that retain can read.")
    elif not shown.unfold_all:
        page.say("--at N unfolds one tool call, and --all every one.")
    if shown.to_resume:
        page.say("\n  ".join(["To resume it:", *shown.to_resume]))
