"""The alarms that a store's git history would have raised: .venv/bin/python scripts/alarm_replay.py REPOSITORY FOLDER

Each commit that changed FOLDER is written into a temporary store and recorded, with the clock set to its date.
"""

import os
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

from demo import FOLDERS

from retain.base import units
from retain.memory.history import recorder as recording
from retain.memory.snapshot import record_store


def git(*words: str) -> bytes:
    return subprocess.run(["git", "-C", sys.argv[1], *words], capture_output=True).stdout


def check_out(commit: str, store: Path, present: dict[str, str]) -> dict[str, str]:
    """`present` and the result give the id of each file's content."""
    rows = (row.split("\t", 1) for row in git("ls-tree", "-rz", f"{commit}:{sys.argv[2]}").decode().split("\0") if row)
    wanted = {name: facts.split()[2] for facts, name in rows}
    for name in present.keys() - wanted.keys():
        (store / name).unlink()
    for name, id in wanted.items() - present.items():
        (store / name).parent.mkdir(parents=True, exist_ok=True)
        (store / name).write_bytes(git("cat-file", "blob", id))
    return wanted


def main() -> None:
    commits = git("log", "--first-parent", "--reverse", "--format=%h %ct %s", "--", sys.argv[2]).decode().splitlines()
    alarms, present = 0, dict[str, str]()
    with tempfile.TemporaryDirectory() as home:
        os.environ.update({name: str(Path(home, path)) for name, path in FOLDERS.items()})
        store = Path(home, "memory")
        for commit, seconds, *subject in (line.split(" ", 2) for line in commits):
            present, then = check_out(commit, store, present), datetime.fromtimestamp(int(seconds), UTC)
            with (
                mock.patch.object(units, "now", return_value=then),
                recording.opened(Path(home, ".claude")) as recorder,
            ):
                new = record_store(recorder, store, "snapshot")[0].new
                lost = recorder.first_lost_in(new) if new else []
            alarms += bool(lost)
            if new and (lost or new.meta.moved):
                gone = [name for name in lost if name in new.meta.gone]
                kinds = {"gone": gone, "gutted": [name for name in lost if name not in gone], "moved": new.meta.moved}
                print(commit, *subject, *(f"\n  {kind}: {units.some(names)}" for kind, names in kinds.items() if names))
    print(f"{alarms} of {len(commits)} commits raise an alarm.")


if __name__ == "__main__":
    main()
