import io
import json
from unittest import mock

import pytest

from notes import install_hooks, note, prose
from retain.base import own_folders
from retain.hooks import entry
from schedules import install
from world import retain

NEWER = '{"version": 2, "what": "only a later release knows"}'
NAMES = ["told-losses", "hook-traces", "projects", "runs-looked-at", "schedule-runs", "schedule", "state"]


def start_session(memory):
    call = json.dumps({"session_id": "s-1", "cwd": str(memory.project)}).encode()
    with mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(call))):
        entry.main(["SessionStart"])


def work_that_writes_each(claude, memory):
    memory.fill(["a", "b"])
    memory.write("a.md", note(body=prose("a")))
    claude.session(40), install_hooks(code=None), install(code=None)
    retain("schedule", "run", code=None)
    start_session(memory)
    (memory / "a.md").unlink()
    start_session(memory)


def test_ordinary_work_writes_each_file(claude, memory, archive):
    work_that_writes_each(claude, memory)
    assert {path.stem for path in own_folders.data_dir().glob("*.json")} == set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_the_file_of_a_newer_release_is_never_replaced(claude, memory, archive, name):
    path = own_folders.data_dir() / f"{name}.json"
    path.write_text(NEWER)
    work_that_writes_each(claude, memory)
    assert path.read_text() == NEWER


def test_what_a_newer_release_expects_of_an_archive_is_never_replaced(claude, memory, archive):
    claude.session(40), retain("apply", "--yes")
    (record,) = (own_folders.data_dir() / "expected").iterdir()
    record.write_text(NEWER)
    work_that_writes_each(claude, memory)
    assert (record.read_text(), "from a newer retain" in retain("status").out) == (NEWER, True)


def test_what_a_newer_release_has_told_other_machines_is_never_replaced(claude, archive):
    claude.session(40), install(), retain("schedule", "run")
    (record,) = (archive / "machines").iterdir()
    record.write_text(NEWER)
    claude.session(40, cwd="/work/shop")
    assert "from a newer retain" in retain("schedule", "run", code=None).out
    assert record.read_text() == NEWER
