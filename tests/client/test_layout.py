"""What the real client writes is classed rightly, and survives apply and undo."""

import json
import re
import time
import uuid
from pathlib import Path

import pytest
from client.harness import Call, Sandbox, needs_client

from retain.agents.claude.paths import slug

pytestmark = needs_client

SESSION = str(uuid.UUID(int=1, version=4))
PROMPT = "The password of the day is marmalade."
ID = "[0-9a-f-]{36}"
# Stated apart from the policy, so that each checks the other. The session below must write one of each.
REQUIRED = {
    rf"projects/[^/]+/{ID}\.jsonl": "byproduct",
    rf"projects/[^/]+/{ID}/subagents/agent-\w+\.jsonl": "byproduct",
    rf"projects/[^/]+/{ID}/subagents/agent-\w+\.meta\.json": "byproduct",
    rf"projects/[^/]+/{ID}/tool-results/\w+\.txt": "byproduct",
    rf"file-history/{ID}/\w+@v\d+": "byproduct",
    rf"debug/{ID}\.txt": "byproduct",
    r"projects/[^/]+/memory/MEMORY\.md": "knowledge",
    r"projects/[^/]+/memory/deploys\.md": "knowledge",
    r"\.claude\.json": "knowledge",
}
# These depend on the client's version, or on how long it ran.
OPTIONAL = {
    r"shell-snapshots/snapshot-.+\.sh": "byproduct",
    r"backups/.+": "knowledge",
    r"sessions/.+": "knowledge",
    r"debug/latest": "unknown",
    r"plugins/.+": "unknown",
    r"\.last-cleanup": "unknown",
}


def expected_verdict(path: str) -> str | None:
    return next((verdict for pattern, verdict in (REQUIRED | OPTIONAL).items() if re.fullmatch(pattern, path)), None)


def contents(folder: Path) -> dict[str, bytes | Path]:
    """The bytes of each file, and the target of each link."""
    return {
        path.relative_to(folder).as_posix(): path.readlink() if path.is_symlink() else path.read_bytes()
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


def succeed(sandbox: Sandbox, *arguments: str | Path) -> str:
    done = sandbox.retain(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def sandbox(tmp_path: Path) -> Sandbox:
    """A Claude folder after one session that used each feature that leaves a file."""
    sandbox = Sandbox(tmp_path)
    store = sandbox.claude_dir / "projects" / slug(sandbox.project) / "memory"
    note = "---\nname: deploys\ndescription: When to deploy\ntype: project\n---\n\nNever on a Friday.\n"
    draft = sandbox.project / "draft.txt"
    draft.write_text("first\n")
    outcome = sandbox.claude(
        PROMPT,
        *("--session-id", SESSION, "--debug", "--allowedTools", "Bash,Write,Agent"),
        variables={"CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING": "1"},
        script=[
            Call("Bash", command="seq 40000"),
            Call("Read", file_path=str(draft)),
            Call("Write", file_path=str(draft), content="second\n"),
            Call("Write", file_path=str(store / "deploys.md"), content=note),
            Call("Write", file_path=str(store / "MEMORY.md"), content="- [Deploys](deploys.md) — before a release\n"),
            # Last, because the subagent's turns and the session's then come in no fixed order.
            Call("Agent", subagent_type="general-purpose", description="Look around", prompt="Say what is here."),
        ],
    )
    assert outcome.code == 0, outcome.stderr
    return sandbox


def test_every_file_that_the_client_writes_gets_its_verdict(sandbox):
    paths = sorted(contents(sandbox.claude_dir))
    assert [pattern for pattern in REQUIRED if not any(re.fullmatch(pattern, path) for path in paths)] == []

    reports = {path: json.loads(succeed(sandbox, "explain", sandbox.claude_dir / path, "--json")) for path in paths}

    assert {path: reports[path]["verdict"] for path in paths} == {path: expected_verdict(path) for path in paths}


def test_the_client_resumes_with_its_history_after_apply_and_undo(sandbox):
    before = contents(sandbox.claude_dir)
    byproducts = {path: data for path, data in before.items() if expected_verdict(path) == "byproduct"}
    time.sleep(1.1)  # the cutoff is truncated to whole seconds

    archive = ["--archive", sandbox.root / "archive", "--allow-same-volume", "--allow-volatile"]
    succeed(sandbox, "apply", "--older-than", "0h", "--keep-last", "0", *archive, "--yes")
    assert contents(sandbox.claude_dir) == {path: data for path, data in before.items() if path not in byproducts}

    refused = sandbox.claude("Are you there?", "--resume", SESSION)
    assert (refused.code, refused.turns) == (1, [])
    assert SESSION in refused.stderr

    succeed(sandbox, "undo", "--yes")
    restored = contents(sandbox.claude_dir)
    assert {path: restored.get(path) for path in byproducts} == byproducts

    resumed = sandbox.claude("What was the password?", "--resume", SESSION)
    assert resumed.code == 0, resumed.stderr
    assert PROMPT in resumed.sent
    assert "seq 40000" in resumed.sent
