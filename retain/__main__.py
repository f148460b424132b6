"""The entry point."""

import gc
import sys


def main() -> None:
    gc.set_threshold(200_000)  # a scan builds many objects and no cycles, so collecting them only costs time
    from retain.cli.app import run

    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
