"""Gemini CLI as an `Agent`."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from retain.agents.claude import agent as claude
from retain.agents.folders import ClientCommand, Home
from retain.agents.gemini import chats
from retain.agents.messages import Parser
from retain.agents.protocol import Activity, Agent, Resumable, Sweep, SweepSetting, TranscriptFile, Unpacker
from retain.base import fs, recorded_paths

_HOME = Home("~/.gemini", "GEMINI_CLI_HOME", below=".gemini")
PROTECTED_FILES = {"gemini.md": "instructions", "oauth_creds.json": "credentials"}
PROTECTED_PATHS = {
    r"[^/]*oauth-tokens[^/]*|google_accounts\.json|gemini-credentials\.json|\.env": "credentials",
    r"projects\.json|trustedfolders\.json|(?:tmp|history)/[^/]+/\.project_root": "settings",
}
# A chat's name ends in the first eight digits of its session's id: `session-2026-03-31T12-30-0a1b2c3d.jsonl`.
_CHAT_NAME = re.compile(r"session-.*-([0-9a-f]{8})\.jsonl?")
# The name of a project's folder, where one of the client's own folders of byproducts follows it.
_PROJECT_NAME = re.compile(r"\Atmp/[^/]+/(?=(?:chats|logs|tool-outputs|checkpoints)(?:/|\Z))")
_AMONG_CHATS, _STORE = re.compile(r"tmp/[^/]+/chats/"), re.compile(r"tmp/[^/]+/memory")
_MARKER = ".project_root"
_LONGEST_PATH = 32 * fs.KIB


class GeminiCli(Agent):
    """It leaves no marker and takes no lock, so only its age keeps an open session."""

    name = "gemini"
    title = "Gemini CLI"
    policy_name = "gemini-cli"
    protected_files: Mapping[str, str] = PROTECTED_FILES
    # It has `skills/`, `agents/`, `commands/` and `plans/` too. The floor promises the other names here as well.
    protected_folders: Mapping[str, str] = claude.PROTECTED_FOLDERS
    protected_paths: Mapping[str, str] = PROTECTED_PATHS
    instruction_names: tuple[str, ...] = ("GEMINI.md", "commands", "skills", "agents")
    sweeps_beside_a_stub = True

    def without_project_name(self, folder: str) -> str:
        return _PROJECT_NAME.sub("", folder)

    def usual_folder(self) -> Path:
        return _HOME.folder()

    def project_folder_for(self, project: str) -> str | None:
        """A project's name `My.App` gives `my-app`. Older clients record no path, and name the folder by its hash."""
        if recorded_paths.parsed(project).is_absolute():
            return hashlib.sha256(project.encode(errors="replace")).hexdigest()
        return re.sub(r"[^a-z0-9]", "-", project.lower())

    def project_recorded_in(self, project_folder: str) -> str | None:
        with suppress(OSError, UnicodeDecodeError):
            text = fs.read_bytes(os.path.join(project_folder, _MARKER), _LONGEST_PATH).decode("utf-8-sig")
            return text.strip() if text.strip() and "\0" not in text else None
        return None

    def folder_for_return(self, root: Path, name: str, project: str) -> str:
        """Of two projects with one name, the client gives `app` to the first that it meets, and `app-1` to the next."""
        if self.project_recorded_in(str(root / "tmp" / name)) == project:
            return name
        owners = {folder.name: self.project_recorded_in(str(folder)) for folder in sorted(root.glob("tmp/*"))}
        # Not `app-1`, which a project that comes back with this one may need.
        spare = f"{name}-{hashlib.sha256(project.encode(errors='replace')).hexdigest()[:8]}"
        free_name = spare if owners.get(name) else name
        return next((own for own, owner in owners.items() if owner == project), free_name)

    def record_project(self, project_folder: str, project: str) -> None:
        """Without this, the client gives the folder to any project of that name."""
        is_named_by_its_hash = os.path.basename(project_folder) == self.project_folder_for(project)
        if recorded_paths.parsed(project).is_absolute() and not is_named_by_its_hash:
            with suppress(FileExistsError), fs.create(os.path.join(project_folder, _MARKER)) as file:
                fs.write_all(file, project.encode(errors="replace"))

    def session_of_transcript(self, file_name: str) -> str | None:
        match = _CHAT_NAME.fullmatch(file_name)
        return match[1] if match else None

    def holds_transcript(self, project_folder: str, session: str) -> bool:
        found = Path(project_folder, "chats").glob("session-*")
        return any(self.session_of_transcript(chat.name.lower()) == session for chat in found)

    def is_among_sessions(self, path: str) -> bool:
        return _AMONG_CHATS.match(path) is not None

    def last_activity(self, file: TranscriptFile) -> Activity | None:
        return chats.last_activity(file)

    def unpacker(self, path: str) -> Unpacker | None:
        return chats.as_lines if path.endswith(chats.ONE_OBJECT) else None

    def parser(self, file: TranscriptFile, saved: bytes) -> Parser:
        from retain.agents.gemini.parser import GeminiParser  # late, since most commands read no message

        return GeminiParser(file)

    def is_spilled_output(self, path: str) -> bool:
        return "/tool-outputs/" in path and path.endswith(".txt")

    def resume_commands(self, root: Path, resumable: Resumable) -> list[ClientCommand]:
        """It resumes by the whole id, of which a chat's name has only the start."""
        id = chats.whole_id(resumable.opening)
        return [_HOME.command_in(root, "gemini", "--resume", id)] if id else []

    def sweep(self, root: Path, projects: Sequence[str]) -> Sweep | None:
        from retain.agents.gemini import sweep

        return sweep.read(root, projects)

    def sweep_setting(self, root: Path) -> SweepSetting | None:
        from retain.agents.gemini import sweep

        return sweep.user_setting(root)

    def stores_in_settings(self, root: Path, projects: Sequence[str]) -> list[Path]:
        """It has no such setting of its own. A store that Claude Code's setting names stays protected here too."""
        return claude.ClaudeCode().stores_in_settings(root, projects)

    def stores(self, root: Path) -> list[Path]:
        return sorted(root.glob("tmp/*/memory"))

    def store_of(self, root: Path, cwd: Path) -> Path | None:
        """From a subfolder too, although the client takes the folder in which it starts for the project."""
        recorded = {self.project_recorded_in(str(folder)): folder for folder in sorted(root.glob("tmp/*"))}
        by_path = {os.path.normcase(path): folder for path, folder in recorded.items() if path}
        places = (os.path.normcase(place) for place in (cwd, *cwd.parents))
        return next((by_path[place] / "memory" for place in places if place in by_path), None)

    def is_store(self, below_root: str) -> bool:
        return _STORE.fullmatch(below_root) is not None
