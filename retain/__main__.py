"""The entry point."""

import gc
import sys


def main() -> None:
    gc.set_threshold(200_000)  # a scan builds many objects and no cycles, so collecting them only costs time
    import signal

    from retain.cli.app import run

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
