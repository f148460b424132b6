"""Show retain at work on a sample in a temporary folder: python3 scripts/demo.py"""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import environment
import sample

FOLDERS = {
    "HOME": ".",
    "USERPROFILE": ".",
    "APPDATA": "AppData/Roaming",
    "LOCALAPPDATA": "AppData/Local",
    "CLAUDE_CONFIG_DIR": ".claude",
    "CODEX_HOME": ".codex",
    "CODEX_SQLITE_HOME": ".codex",
    "GEMINI_CLI_HOME": ".",
    "GEMINI_CLI_SYSTEM_SETTINGS_PATH": "managed/gemini/settings.json",
    "GEMINI_CLI_SYSTEM_DEFAULTS_PATH": "managed/gemini/system-defaults.json",
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_RUNTIME_DIR": ".run",
    "XDG_STATE_HOME": ".local/state",
    "RCLONE_CONFIG": ".config/rclone/rclone.conf",
    "RETAIN_CONFIG_DIR": ".config/agent-retain",
    "RETAIN_DATA_DIR": ".local/share/agent-retain",
    "RETAIN_MANAGED_SETTINGS_DIR": "managed",
}
# The check must not take retain's word for what a byproduct is. In the sample, each has a session id in its path.
SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def hashes(folder: Path) -> dict[str, str]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def confirm(holds: bool, claim: str) -> None:
    if not holds:
        sys.exit(f"\nThe demo failed. It is not true that {claim}.")
    print(f"\nChecked: {claim}.", flush=True)


def demonstrate(python: Path, home: Path) -> None:
    variables = os.environ | {name: str(home / path) for name, path in FOLDERS.items()}
    claude_dir = Path(variables["CLAUDE_CONFIG_DIR"])

    def retain(*arguments: str, is_shown: bool = True) -> str:
        if is_shown:
            print("\n$ retain", *arguments, flush=True)
        command, output = [str(python), "-m", "retain", *arguments], None if is_shown else subprocess.PIPE
        done = subprocess.run(command, cwd=home, env=variables | {"PAGER": ""}, stdout=output, text=True)
        if done.returncode:
            sys.exit(f"\nThe demo failed: `retain {arguments[0]}` exited with {done.returncode}.")
        return done.stdout

    print(f"Generating a sample in {claude_dir}. Your own folders are not read, and no job is scheduled.", flush=True)
    sample.build(claude_dir, megabytes=20, sessions=40, notes=30)
    before = hashes(claude_dir)
    protected = {path: digest for path, digest in before.items() if not SESSION_ID.search(path)}

    step("Am I protected?")
    retain("status")
    # A temporary folder is often on the same volume as the sample, or in RAM: retain refuses both by default.
    archive = ["--archive", "archive", "--compress", "--allow-same-volume", "--allow-volatile"]
    retain("init", *archive, "--copy-recent", "--yes")
    confirm(hashes(claude_dir) == before, "the set-up changed no file of the agent's")

    step("Free space")
    retain("apply", "--yes")
    after = hashes(claude_dir)
    confirm(after.items() < before.items(), f"{len(before) - len(after)} files moved, and no other changed")
    confirm(protected.items() <= after.items(), f"all {len(protected)} notes and unknown files are as they were")

    step("Find an old session, and read it where it lies")
    sought = ["search", "coupon", "ledger", "--before", "20d", "--limit", "2"]
    retain(*sought)
    best = json.loads(retain(*sought, "--json", is_shown=False))["results"][0]
    retain("show", best["session"][:8], "--at", "1", "--brief")
    confirm(best["where"] == "archive", "it was found in the archive")

    step("Lose a note, and get it back")
    note = claude_dir / min(path for path in protected if "/memory/" in path and not path.endswith("/MEMORY.md"))
    note.unlink()
    print(f"\n$ rm {note.name}")
    retain("memory", "restore", "--store", str(note.parent.relative_to(home)), "--yes")

    step("Bring the sessions back")
    retain("undo", "--yes")
    confirm(hashes(claude_dir) == before, f"all {len(before)} files have the SHA-256 that they began with")


def step(title: str) -> None:
    print(f"\n\n== {title}", flush=True)


def main() -> None:
    python = environment.prepare(dev=False)
    with tempfile.TemporaryDirectory(prefix="retain-demo-") as home:
        demonstrate(python, Path(home).resolve())
    print("The sample and its archive are removed.")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
