"""Knowing a text again in another file, without reading all of that."""

import zlib
from collections.abc import Iterable, Iterator

from retain.search.sources import File

_EDGE = 4096  # bytes


class Trail:
    """Follows the bytes of a file as they are read."""

    def __init__(self, size: int = 0, checksum: int = 0, head: bytes = b"", tail: bytes = b"") -> None:
        self.size, self.checksum = size, checksum
        self._head, self._tail = head, tail

    @property
    def edges(self) -> int:
        """A checksum of the first and the last bytes."""
        return zlib.crc32(self._head) << 31 ^ zlib.crc32(self._tail)

    def follow(self, chunks: Iterable[bytes], start: int) -> Iterator[bytes]:
        """Pass on chunks that begin at `start`, which may lie before the end of what was followed so far."""
        for chunk in chunks:
            new = chunk[max(0, self.size - start) :]
            start += len(chunk)
            self.size += len(new)
            self.checksum = zlib.crc32(new, self.checksum)
            self._head += new[: _EDGE - len(self._head)]
            self._tail = (self._tail + new[-_EDGE:])[-_EDGE:]
            yield chunk


def trail_if_it_begins_with(file: File, size: int, checksum: int, edges: int) -> Trail | None:
    """A longer file is judged by the edges of that start. One of the same size may have been edited, and is read."""
    if file.size < size:
        return None
    if file.size == size:
        trail = Trail()
        for _ in trail.follow(file.read(0), 0):
            pass
    else:
        edge = min(size, _EDGE)
        trail = Trail(size, checksum, _bytes_at(file, 0, edge), _bytes_at(file, size - edge, edge))
    return trail if (trail.checksum, trail.edges) == (checksum, edges) else None


def _bytes_at(file: File, start: int, length: int) -> bytes:
    data = b""
    for chunk in file.read(start):
        data += chunk[: length - len(data)]
        if len(data) >= length:
            break
    return data
