"""The entry point."""

import gc
import sys


def main() -> None:
    gc.set_threshold(200_000)  # a scan builds many objects and no cycles, so collecting them only costs time
    if sys.argv[1:2] == ["hook"] and sys.argv[2:3] not in ([], ["--help"], ["install"], ["status"], ["remove"]):
        from retain.hooks import entry  # before Typer, which is slow to load and exits 2 on a usage error

        entry.main(sys.argv[2:])
        return
    import signal

    from retain.cli.app import run

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    code = run(sys.argv[1:])
    gc.freeze()  # or Python searches every object for cycles as it exits
    sys.exit(code)


if __name__ == "__main__":
    main()
