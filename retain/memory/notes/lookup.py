"""From what the user typed to the file of a store that it means."""

from retain.base.errors import RetainError
from retain.base.printable import printable
from retain.memory.notes.resolve import Names
from retain.memory.notes.store import Store


def find_file(names: Names, text: str) -> str | None:
    """The file that the user means by a name, a stem or a path."""
    path = names.inside(text) or text
    return names.file(path) or names.stem(path)


def refuse_if_unread(store: Store, text: str) -> None:
    """Raises if the name stands for a file that is there and cannot be read, such as one that is too large."""
    if name := find_file(Names(Store(store.path, {}, store.unread)), text):
        raise RetainError(
            f"Cannot read {printable(store.path / name)}: {store.unread[name]}. Nothing was changed. "
            "Mend that, or move the file by hand."
        )
