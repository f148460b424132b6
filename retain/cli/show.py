"""`retain show`."""

import io
import sys
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TextIO

import typer

from retain.agents.protocol import SUBAGENT
from retain.base import formats, fs
from retain.base.errors import PARTIAL
from retain.cli.ui import options, pager, progress
from retain.cli.ui.page import Page, as_json_text, tell
from retain.cli.views import conversation_view
from retain.search import show as workflow
from retain.search.conversation import Step
from retain.search.export.document import Document
from retain.search.show import Opened, Request
from retain.sessions.agent_folder import open_folder


class Format(StrEnum):
    TEXT = "text"
    MD = "md"
    HTML = "html"


_BY_SUFFIX = {".md": Format.MD, ".markdown": Format.MD, ".html": Format.HTML, ".htm": Format.HTML}


def command(
    name: options.Session,
    at: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the part around message N.")] = None,
    unfold_all: Annotated[bool, typer.Option("--all", help="Unfold each tool call, with its output.")] = False,
    brief: Annotated[bool, typer.Option("--brief", help="Cut each long text short.")] = False,
    form: Annotated[
        Format | None, typer.Option("--format", case_sensitive=False, help="Default: by the name of --out, else text.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write it to this new file.")] = None,
    run: Annotated[str | None, typer.Option("--run", metavar="RUN", help="As this run has it.")] = None,
    earlier: Annotated[
        int, typer.Option(min=0, metavar="N", help="N versions back, if it was rewritten.", show_default=False)
    ] = 0,
    project: Annotated[
        list[str] | None, typer.Option(metavar="P", help="If two projects have this id: the path of one.")
    ] = None,
    archive: options.Archive = None,
    agent: options.Agent = None,
    claude_dir: options.ClaudeDir = None,
    policy: options.Policy = None,
    as_json: options.Json = False,
) -> None:
    """Read a session where it lies, or export it."""
    if out:
        workflow.require_free(out)
    folder = open_folder(claude_dir, policy, agent, must_exist=claude_dir is not None)
    request = Request(name, at, unfold_all, brief, archive, run, earlier, options.project_names(project))
    with progress.waiting("Reading the session"):
        opened = workflow.open_session(folder, request)
    form = form or _BY_SUFFIX.get(out.suffix.lower() if out else "", Format.TEXT)
    if out:
        workflow.export(out, _pieces(opened.document, form, io.StringIO()))
    if as_json:
        sys.stdout.writelines(_json_pieces(opened, out))
    else:
        if out:
            tell(f"Wrote {fs.absolute(out)}.")
        elif form is Format.TEXT:
            pager.show(_pieces(opened.document, form, sys.stdout))
        else:
            if isinstance(sys.stdout, io.TextIOWrapper):  # the page says that it is UTF-8, whatever the console's is
                sys.stdout.reconfigure(encoding="utf-8")
            sys.stdout.writelines(_pieces(opened.document, form, sys.stdout))
        page = Page(sys.stderr)
        page.warnings(_warnings(opened))
        page.show()
    raise typer.Exit(PARTIAL if opened.problems else 0)


def _pieces(shown: Document, form: Format, stream: TextIO) -> Iterator[str]:
    if form is Format.TEXT:
        return conversation_view.pieces(shown, stream)
    if form is Format.MD:
        from retain.search.export import markdown

        return markdown.pieces(shown)
    from retain.search.export import html  # late, since Jinja and Pygments are slow to load

    return html.pieces(shown)


def _warnings(opened: Opened) -> list[str]:
    return list(dict.fromkeys(opened.problems + opened.remarks))


def _json_pieces(opened: Opened, out: Path | None) -> Iterator[str]:
    """One object, written message by message, since a session may not fit in the memory."""
    shown, source = opened.document, opened.found.source
    summary = shown.summary
    opening = {
        "version": formats.VERSION,
        "session": shown.session,
        "agent": opened.found.records[0].agent.name if opened.found.records else None,
        "title": summary.title,
        "cwd": summary.cwd,
        "began": summary.began,
        "ended": summary.ended,
        "where": "archive" if source.archive else "live",
        "run": source.run,
        "commands": list(summary.commands),
        "files": list(summary.files),
        "resume": shown.to_resume,
        "out": fs.absolute(out) if out else None,
    }
    yield as_json_text(opening).removesuffix("}") + ', "messages": ['
    for position, step in enumerate(_each_message(shown)):
        yield (", " if position else "") + as_json_text(_message_json(shown, step))
    yield f'], "warnings": {as_json_text(_warnings(opened))}}}\n'


def _each_message(shown: Document) -> Iterator[Step]:
    if shown.part is None:
        return shown.conversation.messages()
    outputs = [step.output for step in shown.part if step.output]
    return iter(sorted([*shown.part, *outputs], key=lambda step: step.n))


def _message_json(shown: Document, step: Step) -> dict[str, object]:
    message = step.message
    return {
        "n": step.n,
        "kind": message.kind,
        "at": message.at,
        "text": shown.text_of(message),
        "tool": message.call.tool if message.call else None,
        "failed": message.failed,
        "subagent": step.log if step.log_heading == SUBAGENT else None,
    }
