"""The sessions that the client lists as background jobs, in `jobs/<start of the id>/state.json`.

A job stays on that list after it has stopped. If its transcript is missing, `claude attach` runs its task again.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

import msgspec

from retain.agents.protocol import EVERY_ID
from retain.base import fs
from retain.base.errors import cause

_JOB_NAME = re.compile(r"[0-9a-fA-F]{8}")
_ANY_ID = re.compile(rb"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_LARGEST_STATE = 16 * fs.MIB


class Jobs(NamedTuple):
    sessions: set[str]
    in_doubt: list[str]  # starts of ids
    problems: list[str]


class _State(msgspec.Struct, rename="camel"):
    session_id: str
    resume_session_id: str | None = None


def read(claude_dir: Path) -> Jobs:
    folder, jobs = claude_dir / "jobs", Jobs(set(), [], [])
    try:
        names = sorted(os.listdir(fs.extended(folder)))
    except (FileNotFoundError, NotADirectoryError):
        return jobs
    except OSError as error:
        problem = f"Cannot read {folder} ({cause(error)}). Any session may be a background job, so all stay."
        return Jobs(set(), [EVERY_ID], [f"{problem} Mend its permissions."])
    for name in names:
        _add(jobs, folder / name / "state.json")
    return jobs


def _add(jobs: Jobs, file: Path) -> None:
    data = b""
    try:
        data = fs.read_bytes(file, _LARGEST_STATE).removeprefix(b"\xef\xbb\xbf")
        state = msgspec.json.decode(data, type=_State)
    except (FileNotFoundError, NotADirectoryError):  # it is no job, as `jobs/pins.json` is not
        return
    except (OSError, ValueError, RecursionError, msgspec.MsgspecError) as error:
        # The job's folder is named after its session, and what is left of the file may name a later one.
        name = file.parent.name.lower()
        starts = [name] if _JOB_NAME.fullmatch(name) else [EVERY_ID]
        jobs.in_doubt.extend([*starts, *(id.decode().lower() for id in _ANY_ID.findall(data))])
        jobs.problems.append(
            f"Cannot read the background job {file} ({cause(error)}), so the sessions that may be its own stay. "
            "If you are done with that job, delete its folder."
        )
    else:
        jobs.sessions.update(id.lower() for id in (state.session_id, state.resume_session_id) if id)
