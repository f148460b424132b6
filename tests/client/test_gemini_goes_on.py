"""What retain has archived and brought back, the real Gemini CLI resumes. Its sweep does what retain foretells."""

import re
import shutil
import time

import pytest
from other_clients import ANSWER, Gemini, needs, serving

from world import stamp

pytestmark = needs("RETAIN_TEST_GEMINI")


@pytest.fixture
def gemini(tmp_path):
    client = Gemini(tmp_path / "sandbox")
    with serving(client.answer) as url:
        client.configure(url)
        yield client


def old_chat(gemini):
    assert gemini.ask("osprey").returncode == 0
    (chat,) = gemini.chats()
    chat.write_text(re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+Z", stamp(85), chat.read_text()))
    return chat


def test_a_chat_is_archived_found_shown_and_resumed(gemini):
    assert gemini.ask("osprey").returncode == 0
    time.sleep(1.1)
    assert gemini.archive_all("gemini")["moved_files"] >= 1
    assert not gemini.chats()
    (result,) = gemini.retain("search", "osprey")["results"]
    assert (result["agent"], result["cwd"], result["where"]) == ("gemini", str(gemini.project), "archive")
    shown = gemini.retain("show", result["session"])
    assert [message["text"] for message in shown["messages"]] == ["osprey", ANSWER]
    id = shown["resume"][-1].rpartition("gemini --resume ")[2]
    assert gemini.ask("again", "--resume", id).returncode != 0
    gemini.retain("undo", "--agent", "gemini", "--yes")
    assert gemini.ask("again", "--resume", id).returncode == 0
    assert "osprey" in gemini.sent and ANSWER in gemini.sent


def test_a_copy_outlives_the_sweep_that_was_forecast(gemini):
    chat = old_chat(gemini)
    assert gemini.retain("status", "--agent", "gemini")["client_sweep"]["sessions"] == 1
    place = gemini.sandbox.root / "archive"
    gemini.retain("init", "--archive", place, "--allow-same-volume", "--allow-volatile", "--copy-recent", "--yes")
    gemini.ask("gannet")
    assert not chat.exists()
    assert [each["copied"] for each in gemini.retain("status", "--agent", "gemini")["vanished"]] == [True]


@pytest.mark.parametrize("way", ["resume", "raise", "neither"])
def test_what_a_restore_advises_really_keeps_the_chat(gemini, way):
    chat = old_chat(gemini)
    gemini.archive_all("gemini")
    restored = gemini.retain("archive", "restore", chat.stem[-8:], "--yes")
    assert any("will delete 1 session" in warning for warning in restored["warnings"])
    if way == "resume":
        gemini.ask("again", "--resume", restored["resume_command"].rpartition(" ")[2])
    elif way == "raise":
        gemini.retain(*restored["warnings"][-1].rpartition("\n  retain ")[2].split(), "--yes")
    gemini.ask("gannet")
    assert chat.exists() == (way != "neither")


def test_a_restored_chat_is_resumed_although_another_project_has_taken_its_name(gemini):
    assert gemini.ask("osprey").returncode == 0
    (chat,), own = gemini.chats(), gemini.project
    time.sleep(1.1)
    gemini.archive_all("gemini")
    for name in ("tmp", "history"):
        shutil.rmtree(gemini.root / name)
    (gemini.root / "projects.json").unlink()
    gemini.project = gemini.sandbox.root / "other" / own.name
    gemini.project.mkdir(parents=True)
    gemini.ask("gannet")
    id = gemini.retain("archive", "restore", chat.stem[-8:], "--yes")["resume_command"].rpartition(" ")[2]
    gemini.project = own
    assert gemini.ask("again", "--resume", id).returncode == 0
    assert "osprey" in gemini.sent and "gannet" not in gemini.sent
