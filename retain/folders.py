"""Where retain keeps its own configuration and data."""

import os
from pathlib import Path

NAME = "agent-retain"
CONFIG_VARIABLE = "RETAIN_CONFIG_DIR"
DATA_VARIABLE = "RETAIN_DATA_DIR"


def config_dir() -> Path:
    if chosen := os.environ.get(CONFIG_VARIABLE):
        return Path(chosen).absolute()
    import platformdirs

    return platformdirs.user_config_path(NAME, appauthor=False)


def data_dir() -> Path:
    if chosen := os.environ.get(DATA_VARIABLE):
        return Path(chosen).absolute()
    import platformdirs

    return platformdirs.user_data_path(NAME, appauthor=False)


def history_dir() -> Path:
    return data_dir() / "history.git"


def use(config: str | Path | None, data: str | Path | None) -> None:
    """For a scheduler or a hook, whose environment is not the user's."""
    chosen = {CONFIG_VARIABLE: config, DATA_VARIABLE: data}
    os.environ.update({name: str(folder) for name, folder in chosen.items() if folder})
