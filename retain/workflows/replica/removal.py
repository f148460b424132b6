"""What leaves the replica. It is noted when the user agrees, and stays noted until a push has done it."""

from collections.abc import Iterable

from retain.archive import layout
from retain.archive.replica import files, ledger
from retain.archive.replica.ledger import Ledger, Removal
from retain.archive.replica.rclone import Remote, ReplicaError
from retain.system import units
from retain.system.printable import printable


def note(removal: Removal) -> None:
    with ledger.editing_removals() as waiting:
        if removal not in waiting:
            waiting.append(removal)


def carry_out(remote: Remote, known: Ledger, removals: list[Removal], in_archive: Iterable[str]) -> int:
    """Returns how many files went. No file that the archive still has is taken from its place."""
    present = set(map(files.name_in_replica, in_archive))
    present_units = set(map(files.unit_of, present))

    def goes(name: str) -> bool:
        is_replaced = name.startswith(f"{files.REPLACED}/")
        path = name.split("/", 2)[-1] if is_replaced else name
        return name not in present and any(_names(removal, path, present_units) for removal in removals)

    going = list(filter(goes, remote.files(deep=True)))
    if going:
        remote.delete(going)
        if left := list(filter(goes, remote.files(deep=True))):
            raise ReplicaError(
                f"The replica still has {printable(units.some(left, 2))}. Check that it allows deletion."
            )
    for name in list(filter(goes, known.files)):
        del known.files[name]
    with ledger.editing_removals() as waiting:
        waiting[:] = [removal for removal in waiting if removal not in removals]
    return len(going)


def _names(removal: Removal, path: str, present_units: set[str]) -> bool:
    unit, top = files.unit_of(path), path.partition("/")[0]
    if top == files.HISTORY:
        return removal.history and unit in present_units
    if top not in (layout.RUNS, layout.COPIES):
        return False
    if removal.session and (removal.session in path.lower() or path in removal.paths):
        return True
    # Once a session has moved into a run, the replica still has the copy that was made before.
    is_named = unit in removal.folders or (top == layout.COPIES and unit.rpartition("/")[2] in removal.copies_of)
    return is_named and unit not in present_units
