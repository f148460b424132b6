"""Our skill in the client's folder, or in a project's."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

from retain.agents.claude import hooks, skill, stores
from retain.base import fs
from retain.base.errors import RetainError, cause


class Skill(NamedTuple):
    file: Path
    content: str | None  # None if there is no such file

    @property
    def is_ours(self) -> bool:
        return self.content is not None and skill.is_unedited(self.content)

    @property
    def is_edited(self) -> bool:
        """Or it is a skill of the user's own with that name."""
        return self.content is not None and not self.is_ours

    @property
    def is_due(self) -> bool:
        """Whether installing would write it."""
        return not self.is_edited and self.content != skill.text(_program())

    @property
    def why_it_stays(self) -> str:
        return f"{self.file} was edited, or is not retain's. It stays as it is."


def read(claude_dir: Path | None, settings_file: Path | None = None) -> Skill:
    """With a project's `settings_file`, the skill that lies beside that."""
    file = skill.file_in(stores.claude_folder(claude_dir), settings_file.parent.parent if settings_file else None)
    try:
        return Skill(file, fs.read_text(file, fs.MIB) if fs.exists(file) else None)
    except RetainError:
        return Skill(file, "")


def write(present: Skill) -> None:
    try:
        _require_unchanged(present)
        fs.extended(present.file.parent).mkdir(parents=True, exist_ok=True)
        fs.write_atomic(present.file, skill.text(_program()).encode(), replace=present.content is not None)
    except OSError as error:
        raise RetainError(f"Cannot write {present.file}: {cause(error)}. Check its folder, and try again.") from None


def remove(present: Skill) -> None:
    _require_unchanged(present)
    fs.unlink(present.file)
    for folder in present.file.parents[:2]:
        fs.remove_if_empty(folder)


def _require_unchanged(present: Skill) -> None:
    if present.content is not None and fs.read_text(present.file, fs.MIB) != present.content:
        raise RetainError(f"{present.file} changed while the question waited. It stays as it is.")


def _program() -> str:
    """The bare name only if that finds this installation, and is not there just because its environment is active."""
    found = shutil.which("retain")
    is_this_one = found is not None and fs.real(found).parent == fs.real(sysconfig.get_path("scripts"))
    is_for_this_shell_only = (
        found is not None and "VIRTUAL_ENV" in os.environ and Path(found).is_relative_to(sys.prefix)
    )
    words = ("retain",) if is_this_one and not is_for_this_shell_only else (sys.executable, "-P", "-m", "retain")
    return hooks.command_line(words, sys.platform == "win32")
