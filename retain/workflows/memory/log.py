"""`retain memory log`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from retain.errors import RetainError
from retain.memory.history import recorder
from retain.memory.history.timeline import Step, Timeline
from retain.memory.notes import store as storage
from retain.workflows.memory.stores import Stores


@contextmanager
def open_timeline(home: Stores, path: Path) -> Iterator[Timeline]:
    with recorder.opened(home.claude_dir) as history:
        head = history.head(path)
        if not head:
            raise RetainError(
                f"There is no snapshot of {path} here. `retain memory snapshot` takes one, and "
                "`retain memory restore --from ARCHIVE` reads a mirror."
            )
        yield Timeline(history.history, head, storage.read(path))


def changes(line: Timeline, note: str | None, pointer: str | None) -> Iterator[Step]:
    name, target = (line.name(text) if text else None for text in (note, pointer))
    for step in line.steps():
        touched = not name or name in (*step.added, *step.changed, *step.removed)
        if touched and (not target or any(target in names for names in step.pointers)):
            yield step
