"""Run the sequence test for long, with fresh seeds: .venv/bin/python scripts/sequence.py [STEPS]

It works in the temporary folder. A tmpfs, as with TMPDIR=/dev/shm, makes it faster.
"""

import argparse
import gc
import os
import sys
import tempfile
from pathlib import Path

from hypothesis import HealthCheck

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))


def main() -> int:
    from sequence.test_sequence import STEPS, run_sequences
    from world import environment

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", type=int, nargs="?", default=20_000)
    parser.add_argument("--real-rclone", action="store_true", help="in place of the stand-in; three times as slow")
    options, failures = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as home:
        for name in [name for name in os.environ if name.startswith(("CLAUDE", "CODEX", "GEMINI", "DBUS", "RCLONE"))]:
            del os.environ[name]
        os.environ.update(environment(Path(home)))
        gc.set_threshold(20_000)
        while STEPS.total() < options.steps:
            try:
                run_sequences(
                    8, 60, options.real_rclone, database=None, deadline=None, suppress_health_check=list(HealthCheck)
                )
            except Exception as error:
                failures += 1
                print("FAILED:", repr(error), *getattr(error, "__notes__", []), sep="\n")
            print(f"{STEPS.total():,} steps, {failures} failures", flush=True)
    print(*(f"{count:6,} {step}" for step, count in STEPS.most_common()), sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
