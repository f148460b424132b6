"""`retain hooks remove`."""

from retain.hooks import settings_file, skill_file
from retain.hooks.settings_file import Installed
from retain.hooks.skill_file import Skill


def remove(present: Installed, skill: Skill) -> None:
    if present.hooks:
        settings_file.write(present.file, [])
    if skill.is_ours:
        skill_file.remove(skill)
