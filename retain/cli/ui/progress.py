"""A progress bar, and a clean stop on Ctrl-C or SIGTERM."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

_LEAST_WORTH_A_BAR = 1_000_000  # bytes
_PATIENCE = 1  # seconds


@contextmanager
def working(label: str, total: int) -> Iterator[tuple[threading.Event, Callable[[int], object]]]:
    """Yields the event that a signal sets, and the function that counts bytes done."""
    stop = threading.Event()
    with ExitStack() as stack:
        for number in _stop_signals():
            earlier_handler = signal.signal(number, lambda *_: stop.set())
            stack.callback(signal.signal, number, earlier_handler)
        yield stop, stack.enter_context(_bar(label, total))


def counting(label: str, total: int) -> AbstractContextManager[Callable[[int], object]]:
    """For work that Ctrl-C may end at any point, and that is mostly too short for a bar."""
    return _bar(label, total if total >= _LEAST_WORTH_A_BAR else 0)


@contextmanager
def waiting(label: str) -> Iterator[None]:
    """For work whose amount we cannot follow. It shows only once that has lasted, so quick work pays nothing."""
    with ExitStack() as shown:

        def show() -> None:
            from rich.console import Console

            shown.enter_context(Console(stderr=True).status(label))

        timer = threading.Timer(_PATIENCE, show)
        if sys.stderr.isatty():
            timer.start()
        try:
            yield
        finally:
            timer.cancel()
            if timer.is_alive():
                timer.join()


@contextmanager
def _bar(label: str, total: int) -> Iterator[Callable[[int], object]]:
    if not total or not sys.stderr.isatty():
        yield lambda size: None
        return
    from rich import progress
    from rich.console import Console

    columns = (label, progress.BarColumn(), progress.DownloadColumn(), progress.TimeRemainingColumn())
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task(label, total=total)
        yield lambda size: display.advance(task, size)


def _stop_signals() -> list[signal.Signals]:
    signals = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGBREAK"):  # Ctrl-Break on Windows
        signals.append(signal.SIGBREAK)
    # Under nohup, a hang-up stays ignored.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signals.append(signal.SIGHUP)
    return signals
