"""A progress bar, and a clean stop on Ctrl-C or SIGTERM."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def working(label: str, total: int) -> Iterator[tuple[threading.Event, Callable[[int], object]]]:
    """Yields the event that a signal sets, and the function that counts bytes done."""
    stop = threading.Event()
    with ExitStack() as stack:
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            if (number := getattr(signal, name, None)) and (
                name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN
            ):
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        if not total or not sys.stderr.isatty():
            yield stop, lambda size: None
            return
        from rich import progress
        from rich.console import Console

        columns = (label, progress.BarColumn(), progress.DownloadColumn(), progress.TimeRemainingColumn())
        display = stack.enter_context(progress.Progress(*columns, console=Console(stderr=True), transient=True))
        task = display.add_task(label, total=total)
        yield stop, lambda size: display.advance(task, size)
