import re
import shlex
import subprocess

from client.harness import Sandbox, needs_client

from notes import Memory, line
from world import Claude

pytestmark = needs_client


def test_after_the_hooks_advice_the_next_session_has_its_memory_and_continues(tmp_path):
    sandbox = Sandbox(tmp_path)
    subprocess.run(["git", "init", "--quiet", sandbox.project], check=True)
    Memory(Claude(sandbox.claude_dir), sandbox.project).fill(["a"], line("a", "the walrus rule"))
    assert sandbox.retain("hooks", "install", "--yes").returncode == 0
    assert "the walrus rule" in sandbox.claude("my word is pelican").sent
    sandbox.project = sandbox.project.rename(sandbox.root / "renamed")

    sent = sandbox.claude("hi", "--no-session-persistence").sent
    assert "the walrus rule" not in sent
    advice = re.search(r"retain (move \S+ \S+renamed)", sent)[1]
    assert sandbox.retain(*shlex.split(advice), "--yes").returncode == 0

    sent = sandbox.claude("go on", "--continue").sent
    assert ("the walrus rule" in sent, "my word is pelican" in sent, "disappeared" in sent) == (True, True, False)
