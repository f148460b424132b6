"""From what the user typed to the id of a session."""

from collections.abc import Iterable
from pathlib import Path

from retain.agents import registry
from retain.base import units
from retain.base.errors import RetainError


def ids_starting_with(prefix: str, ids: Iterable[str]) -> list[str]:
    """Where a client puts only the start of an id into a file's name, the whole id will do too."""
    name = Path(prefix.strip().lower()).name
    by_file_name = (agent.session_of_transcript(name) for agent in registry.AGENTS.values())
    wanted = min(filter(None, by_file_name), key=len, default=name)
    return sorted({id for id in ids if wanted and (id.startswith(wanted) or wanted.startswith(f"{id}-"))})


def one_id(prefix: str, ids: Iterable[str], advice: str) -> str:
    """The one id that starts with what the user typed, which may also be the path of a transcript."""
    found = ids_starting_with(prefix, ids)
    if not found:
        raise RetainError(f"There is no session '{prefix}'. {advice}")
    if len(found) > 1:
        raise RetainError(f"'{prefix}' fits the sessions {units.some(found, 3)}. Give more of the id.")
    return found[0]
