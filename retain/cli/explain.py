"""`retain explain`."""

from pathlib import Path
from typing import Annotated

import typer

from retain.cli.ui import options, progress
from retain.cli.ui.page import Page, emit
from retain.cli.views import agents_view
from retain.housekeeping import explain as workflow
from retain.sessions.agent_folder import open_folder
from retain.sessions.retention.decisions import Reason


def command(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A path in the agent's folder, or relative to it.")],
    agent: options.Agent = None,
    claude_dir: options.ClaudeDir = None,
    policy: options.Policy = None,
    as_json: options.Json = False,
) -> None:
    """Say what a path is, and whether it would move."""
    folder = open_folder(claude_dir, policy, agent)
    with progress.waiting("Reading the sessions"):
        said = workflow.explain(folder, path)
    if as_json:
        decision = said.decision
        emit(
            **agents_view.as_json(folder),
            path=said.path,
            verdict=said.verdict,
            rule=said.rule,
            moves=bool(decision and decision.reason is Reason.MOVE),
            reason=decision.reason.value if decision else None,
            session=decision.session.id if decision else None,
            why=said.why,
        )
        return
    page = Page()
    page.raw(f"Path       {said.path}")
    page.facts([("Verdict", said.verdict), ("Rule", said.rule), ("Today", said.why)])
    agents_view.mention_others(page, folder)
    page.show()
