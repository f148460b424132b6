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
        for number in _stop_signals():
            earlier_handler = signal.signal(number, lambda *_: stop.set())
            stack.callback(signal.signal, number, earlier_handler)
        if not total or not sys.stderr.isatty():
            yield stop, lambda size: None
            return
        from rich import progress
        from rich.console import Console

        columns = (label, progress.BarColumn(), progress.DownloadColumn(), progress.TimeRemainingColumn())
        display = stack.enter_context(progress.Progress(*columns, console=Console(stderr=True), transient=True))
        task = display.add_task(label, total=total)
        yield stop, lambda size: display.advance(task, size)


def _stop_signals() -> list[signal.Signals]:
    signals = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGBREAK"):  # Ctrl-Break on Windows
        signals.append(signal.SIGBREAK)
    # Under nohup, a hang-up stays ignored.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signals.append(signal.SIGHUP)
    return signals
