"""What retain needs to know of a client. All that differs between clients is behind `Agent`.

`root` is always the client's own folder, such as `~/.claude`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Protocol

from retain.agents.messages import Parser


class TranscriptFile(NamedTuple):
    """A transcript or a subagent's log, to be dated or read."""

    path: str  # the path to open
    project_folder: str | None  # the name of the project folder that holds it
    is_main: bool  # false for a subagent's log
    message_types: Sequence[str]  # the types of record that date it


class Activity(NamedTuple):
    """What a transcript or a log says of its session."""

    at: datetime  # the time of its last message
    cwd: str | None = None  # the folder in which the session began
    session: str | None = None  # for a file whose path holds no id
    from_desktop: bool = False


class Beginning(NamedTuple):
    """How a session began."""

    at: datetime  # the time of its first message
    runs_hooks: bool  # false where a program began it that need not load the user's settings


class Liveness(NamedTuple):
    """Which sessions are open now. The default says that none is known to be."""

    live: frozenset[str] = frozenset()
    unsure: frozenset[str] = frozenset()
    earliest_start: float = math.inf  # of any session that may be open
    blind_since: float = math.inf  # any session that was written since then may be open
    problems: tuple[str, ...] = ()
    cwds: Mapping[str, str] = {}  # where each session that may be open began, as far as that is known


class Sweep(NamedTuple):
    """The client's own deletion of old files, by mtime and in all projects."""

    setting: str  # the client's name for the period
    days: float | None  # None while the settings are broken: the client then does not sweep
    source: Path | None  # the settings file that sets the period, or None for the default
    by_project: bool  # whether that file is a project's, and not the user's
    knowledge_folder: str  # a folder of knowledge that it takes too, such as "plans/"
    problems: list[str]
    managed: bool = False  # whether an administrator sets the period, which no setting of the user's can then raise
    desktop_days: float | None = None  # the period for the desktop app's transcripts; None if it keeps them
    days_set_elsewhere: float = math.inf  # the shortest period that the user's own setting does not decide

    def days_for(self, *, from_desktop: bool) -> float | None:
        """None if the client never deletes such a transcript."""
        return self.desktop_days if from_desktop else self.days


class SweepSetting(NamedTuple):
    """The period of the sweep in the user's own settings, which `init` can raise."""

    name: str
    file: Path
    days: float | None  # None where it is not set
    default_days: int
    knowledge_folder: str  # as in `Sweep`
    write: Callable[[int], None]  # sets it to this many days, and keeps the rest of the file


class Agent(Protocol):
    """One client. An implementation holds no state."""

    name: str  # as a policy spells it

    def __hash__(self) -> int:
        """So that an answer which depends on the agent can be cached."""

    # The floor. Each maps a name in lower case to the kind of knowledge that it is.
    protected_files: Mapping[str, str]  # protected in the folder of every agent
    protected_folders: Mapping[str, str]  # protected in this agent's folder

    # How files form a session.
    transient_links: frozenset[str]  # links that the client leaves broken, and that are not worth a warning

    def project_folder_of(self, below_projects: str) -> str | None:
        """The project folder that holds a path, which is given from the policy's `projects_folder` on."""

    def project_folder_for(self, project: str) -> str | None:
        """The name that the client gives the folder of the project at this path."""

    def session_of_transcript(self, file_name: str) -> str | None:
        """The session whose transcript has this name, which is in lower case."""

    def holds_transcript(self, project_folder: str, session: str) -> bool:
        """Whether the project folder at this path has the session's transcript."""

    def is_named_by_forks(self, path: str) -> bool:
        """Whether a fork of this file's session may need the file to stay at this path."""

    # What a transcript says. Those that take a path raise OSError.

    def last_activity(self, file: TranscriptFile, *, need_origin: bool) -> Activity | None:
        """None if it has no whole message. `from_desktop` is exact only with `need_origin`, which costs a read."""

    def beginning(self, path: str) -> Beginning | None:
        """None if the transcript has no message near its start, or if this client has no hooks of ours."""

    def parser(self, file: TranscriptFile, saved: bytes) -> Parser:
        """For the messages and the title of a file, which it does not open. `saved` is empty at the file's start."""

    def is_spilled_output(self, path: str) -> bool:
        """Whether this sidecar holds the text of an output that was too large for the transcript."""

    def sessions_named_in(self, path: str) -> set[str]:
        """The sessions of which this transcript names a file that `is_named_by_forks`."""

    # The running client.

    def liveness(self, root: Path) -> Liveness: ...

    def resume_command(self, root: Path, session: str) -> str | None:
        """The shell command that resumes a session from its project's folder, if we know one."""

    # The client's own sweep.

    def sweep(self, root: Path, projects: Sequence[str]) -> Sweep | None:
        """None if we cannot forecast this client's sweep."""

    def sweeps_too(self, path: str) -> bool:
        """Whether the sweep deletes this file, which is no byproduct. The path is relative to the root."""

    def sweep_setting(self, root: Path) -> SweepSetting | None:
        """None if we cannot raise it. Raises RetainError if the settings are broken."""

    # Memory stores.
    has_managed_stores: bool  # whether its stores are checked and get a history

    def stores_in_settings(self, root: Path, projects: Sequence[str]) -> list[Path]:
        """The stores that settings put in a place of their own. The floor is raised over them."""
