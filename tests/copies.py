"""Copies, as several tests make them and look at them."""

import sys

from world import P, configure, contents, message, retain

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def copy(*words, code=0):
    return retain("apply", "--copy-recent", "--yes", "--json", *words, code=code).json


def turn_on():
    configure("copy_recent = true")


def transcript(id):
    return f"{P}/{id}.jsonl"


def add_line(claude, id, text="one more thing", days=0):
    line = message(days, text)
    with (claude / transcript(id)).open("ab") as file:
        file.write(line)
    return line


def copied_files(archive):
    """The bytes of each version of each path, oldest first, as a person with no retain would read them."""
    versions = {}
    for folder in sorted(archive.glob("copies/*/*/[0-9]*/"), key=lambda folder: (len(folder.name), folder.name)):
        for path, (data, *_) in contents(folder).items():
            original = zstd.decompress(data) if path.endswith(".zst") else data
            versions.setdefault(path.removesuffix(".zst"), []).append(original)
    return versions


def bytes_of(claude):
    return {path: data for path, (data, *_) in claude.contents().items()}


def verify(code=0):
    return retain("archive", "verify", "--json", code=code).json
