"""Fuzz each parser for some minutes, on Linux or macOS: .venv/bin/python scripts/fuzz.py [--minutes N] [PARSER ...]

These are the tests in tests/fuzz, with fresh seeds. Each may take 2 GiB, and 5 seconds for one input.
"""

import argparse
import os
import resource
import subprocess
import sys
import time

from environment import ROOT

PARSERS = ("claude", "codex", "gemini", "markdown", "queries")
MOST_MEMORY = 2 * 2**30
LONGEST_ROUND = 300  # seconds. A parser that never returns is beyond the reach of the limit for one input


def fuzz(parser: str, minutes: float) -> bool:
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "tests/fuzz", "-k", f"test_{parser}"]
    variables, start, rounds = os.environ | {"RETAIN_TEST_PROFILE": "fuzz"}, time.monotonic(), 0
    while time.monotonic() - start < minutes * 60:
        rounds += 1
        try:
            done = subprocess.run(
                command, cwd=ROOT, env=variables, capture_output=True, text=True, timeout=LONGEST_ROUND
            )
        except subprocess.TimeoutExpired:
            print(f"{parser}: round {rounds} did not end", flush=True)
            return False
        if done.returncode:
            print(f"{parser}: failed in round {rounds}\n{done.stdout}{done.stderr}", flush=True)
            return False
    print(f"{parser}: {rounds} rounds of 5,000 inputs in {(time.monotonic() - start) / 60:.1f} minutes", flush=True)
    return True


def main() -> int:
    arguments = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    arguments.add_argument("parsers", nargs="*", metavar="PARSER", help=f"any of: {', '.join(PARSERS)} (default: all)")
    arguments.add_argument("--minutes", type=float, default=10)
    options = arguments.parse_args()
    if unknown := set(options.parsers) - set(PARSERS):
        arguments.error(f"unknown parser: {', '.join(unknown)}")
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    results = [fuzz(parser, options.minutes) for parser in options.parsers or PARSERS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
