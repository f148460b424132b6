"""One version of a file or a tree as its difference from another, in git's format.

dulwich compares byte by byte, which can take minutes. Here whole lines, or whole entries of a tree, are looked up.
"""

from itertools import accumulate

_LONGEST_COPY, _LONGEST_INSERT = 0xFFFF, 0x7F  # bytes, in one instruction
_COPY = b"\xbf"  # an offset of four bytes and a length of two follow


def between(base: bytes, target: bytes, separator: bytes) -> bytes:
    base_pieces = _pieces(base, separator)
    offsets = dict(zip(base_pieces, accumulate(map(len, base_pieces), initial=0), strict=False))
    parts = [_size(len(base)), _size(len(target))]
    start = end = 0  # of the stretch of `base` that is being copied
    for piece in _pieces(target, separator):
        if base.startswith(piece, end):
            end += len(piece)
            continue
        parts += _copies(start, end)
        if piece in offsets:
            start = offsets[piece]
            end = start + len(piece)
        else:
            parts += _inserts(piece)
            start = end
    return b"".join(parts + _copies(start, end))


def _pieces(data: bytes, separator: bytes) -> list[bytes]:
    *ended, last = data.split(separator)
    return [piece + separator for piece in ended] + [last]


def _copies(start: int, end: int) -> list[bytes]:
    return [
        _COPY + offset.to_bytes(4, "little") + min(_LONGEST_COPY, end - offset).to_bytes(2, "little")
        for offset in range(start, end, _LONGEST_COPY)
    ]


def _inserts(data: bytes) -> list[bytes]:
    parts = (data[start : start + _LONGEST_INSERT] for start in range(0, len(data), _LONGEST_INSERT))
    return [bytes([len(part)]) + part for part in parts]


def _size(number: int) -> bytes:
    """Seven bits to a byte, the lowest first. The high bit says that another byte follows."""
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(encoded + bytes([number]))
