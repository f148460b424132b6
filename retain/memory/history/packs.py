"""Opening one pack. dulwich's code for packs is slow to load, so this module is imported late."""

from contextlib import ExitStack, closing
from pathlib import Path

from dulwich.object_format import SHA1
from dulwich.pack import Pack, PackData, load_pack_index


class _LenientPack(Pack):
    def check_length_and_checksum(self) -> None:
        """dulwich would refuse all of a pack whose end is cut off. Each object is checked against its id instead."""


def opened(folder: Path, name: str) -> Pack:
    with ExitStack() as on_failure:
        index = on_failure.enter_context(closing(load_pack_index(folder / f"{name}.idx", SHA1)))
        pack = _LenientPack.from_objects(PackData(folder / f"{name}.pack", SHA1), index)
        on_failure.pop_all()
    return pack
