"""After a run with the defaults, and after an undo, the client goes on as it would have."""

import os
import time
import uuid

from client.harness import Sandbox, needs_client

from world import ANYWHERE, DAY

pytestmark = needs_client


def old_session(sandbox, prompt, days):
    id = str(uuid.uuid4())
    assert sandbox.claude(prompt, "--session-id", id).code == 0
    (transcript,) = sandbox.claude_dir.glob(f"projects/*/{id}.jsonl")
    os.utime(transcript, (time.time() - days * DAY,) * 2)
    return transcript


def test_continue_goes_on_with_the_same_session_and_the_sweep_takes_nothing(tmp_path):
    sandbox = Sandbox(tmp_path)
    newest, older = old_session(sandbox, "the heron", 35), old_session(sandbox, "the plover", 40)
    assert sandbox.retain("init", "--archive", tmp_path / "archive", *ANYWHERE, "--yes").returncode == 0
    assert sandbox.retain("apply", "--older-than", "0h", "--yes").returncode == 0
    assert (newest.exists(), older.exists()) == (True, False)
    assert sandbox.retain("undo", "--yes").returncode == 0
    sent = sandbox.claude("go on", "--continue", script=[sandbox.after_the_sweep]).sent
    assert ("the heron" in sent, "the plover" in sent, older.exists()) == (True, False, True)
