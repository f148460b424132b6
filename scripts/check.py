"""Run every check: python3 scripts/check.py [arguments for pytest]"""

import os
import subprocess
import sys

import environment

CHECKS = [["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"], ["lint-imports"]]


def passes(command: list[str]) -> bool:
    print("\n$", *command, flush=True)
    name, *arguments = command
    try:
        return subprocess.run([str(environment.program(name)), *arguments], cwd=environment.ROOT).returncode == 0
    except OSError as error:
        print(f"Cannot run {name} ({error}). Delete {environment.VENV}, then run this again.", file=sys.stderr)
        return False


def main(pytest_arguments: list[str]) -> int:
    environment.prepare(dev=True)
    # The tests start many processes. Where Python may write no bytecode, each would compile the source again.
    compile_source = ["python", "-m", "compileall", "-q", "retain"]
    # One more worker than cores, since a test often waits for the disk or for a process.
    workers = str((os.cpu_count() or 1) + 1)
    commands = [*CHECKS, compile_source, ["pytest", "-n", workers, "--dist", "worksteal", *pytest_arguments]]
    failed = [" ".join(command) for command in commands if not passes(command)]
    if failed:
        print("\nFailed:", "; ".join(failed), file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
