import tomllib
from pathlib import Path

import pytest

from retain.cli.app import COMMANDS

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("command", COMMANDS)
def test_a_commands_words_are_the_path_of_its_files(command):
    *group, name = command.split()
    assert ROOT.joinpath("retain/cli", *group, f"{name}.py").is_file()
    assert ROOT.joinpath("retain/workflows", *group, f"{name}.py").is_file()
    assert ROOT.joinpath("tests", *group, f"test_{name}.py").is_file()


def test_the_wheel_has_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]["packages"]
    present = {".".join(file.parent.relative_to(ROOT).parts) for file in ROOT.glob("retain/**/*.py")}
    assert set(listed) == present | {"retain.policies"}
