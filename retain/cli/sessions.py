"""`retain pin`, `unpin` and `archive restore`."""

from typing import Annotated

import typer

from retain.cli import options as o
from retain.cli.page import emit, tell
from retain.cli.undoing import bring_back
from retain.workflows import pinning, reviving
from retain.workflows.folder import open_folder

Session = Annotated[str, typer.Argument(metavar="SESSION", help="A session id, or the start of one.")]


def pin(session: Session, claude_dir: o.ClaudeDir = None, policy: o.Policy = None, as_json: o.Json = False) -> None:
    """Keep a session in place, with a copy in the archive."""
    id, in_place = pinning.pin(open_folder(claude_dir, policy), session)
    if as_json:
        emit(session=id, pinned=True, in_place=in_place)
    elif in_place:
        tell(f"Pinned {id}. The client's own sweep can still delete it, so the next `retain apply` copies it too.")
    else:
        tell(f"Pinned {id}. It is only in the archive, and `prune` now keeps its run.")


def unpin(session: Session, claude_dir: o.ClaudeDir = None, policy: o.Policy = None, as_json: o.Json = False) -> None:
    """Let a pinned or restored session move again."""
    id = pinning.unpin(open_folder(claude_dir, policy), session)
    if as_json:
        emit(session=id, pinned=False)
    else:
        tell(f"Unpinned {id}. It moves by its age again.")


def restore(
    session: Session,
    run: Annotated[str | None, typer.Option("--run", metavar="RUN", help="Default: the newest that has it.")] = None,
    to: o.To = None,
    archive: o.Archive = None,
    claude_dir: o.ClaudeDir = None,
    policy: o.Policy = None,
    yes: o.Yes = False,
    as_json: o.Json = False,
) -> None:
    """Bring back one session, ready to resume."""
    job, resume = reviving.prepare(open_folder(claude_dir, policy, must_exist=False), session, archive, run, to)
    bring_back(job, yes=yes, as_json=as_json, resume=resume)
